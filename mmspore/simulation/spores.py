"""The shape of one spore with its germ tubes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .lines import arc_length, heading, hypha, ribbon, rotation, span, wander
from .species import Species, log_uniform

# Places along the body, from -1 to 1; closer together where the ends curve.
ALONG = -np.cos(np.linspace(0, np.pi, 33))
MIDDLE = len(ALONG) // 2


@dataclass(frozen=True, eq=False)
class Tube:
    end: int  # the Head it leaves, or the nearer one: 0 or 1
    line: np.ndarray  # (P, 2) centre line from the body's wall to the tip
    outlines: tuple[np.ndarray, ...]  # its own, then any branch's
    branches: tuple[np.ndarray, ...] = ()  # centre lines, from the fork
    width: float = 0

    @property
    def length(self) -> float:
        """Along the centre line, branches included."""
        return sum(map(arc_length, (self.line, *self.branches)))


@dataclass(frozen=True, eq=False)
class Spore:
    spine: np.ndarray  # (P, 2) centre line from Head1 to Head2
    outline: np.ndarray
    width: float
    tubes: tuple[Tube, ...]
    # Outlines of pores, scars and buds too short to count as tubes.
    bumps: tuple[np.ndarray, ...] = ()
    dormant: bool = False  # has not swollen

    @property
    def outlines(self) -> list[np.ndarray]:
        """The body's outline, then those of its tubes."""
        return [self.outline, *(outline for tube in self.tubes for outline in tube.outlines)]

    @property
    def tree(self) -> list[tuple[np.ndarray, int]]:
        """Every centre line, with the number of the line that it forks from, or -1."""
        tree: list[tuple[np.ndarray, int]] = []
        for tube in self.tubes:
            parent = len(tree)
            tree += [(tube.line, -1), *((branch, parent) for branch in tube.branches)]
        return tree

    def moved(self, angle: float, centre: np.ndarray) -> Self:
        """The spore turned about its middle, which then lies on `centre`."""
        turn = rotation(angle)
        shift = centre - self.spine[MIDDLE] @ turn

        def move(*lines: np.ndarray) -> tuple[np.ndarray, ...]:
            return tuple(line @ turn + shift for line in lines)

        tubes = tuple(
            Tube(t.end, move(t.line)[0], move(*t.outlines), move(*t.branches), t.width)
            for t in self.tubes
        )
        spine, outline = move(self.spine, self.outline)
        return replace(self, spine=spine, outline=outline, tubes=tubes, bumps=move(*self.bumps))


@dataclass(frozen=True)
class Strain:
    """What the spores of one culture share. Each spore varies round these values."""

    species: Species
    diameter: float  # px
    slenderness: float
    sagitta: float
    taper: float
    fullness: float  # 2 narrows from the middle outward, more keeps the sides parallel
    wall: float  # px
    septum_contrast: float
    granules: float  # a spore's mean number
    tube_width: float
    tube_length: float
    tube_bend: float  # radians
    tube_contrast: float
    second_tube: float
    branching: float
    open_necks: bool  # no wall parts a tube from its body
    defocused: float  # share of spores
    pigment: float
    club: float
    tube_density: float  # refractive index above the medium's, over the body's
    # The rest is set by `unruly`.
    wild: bool = False
    size_spread: float = 0  # standard deviation of log length
    stunted: float = 0  # share of spores of about half the usual length
    overgrown: float = 0  # share of spores of up to twice the usual length, and no wider
    faded: float = 0  # share of spores that have lost most of their contrast
    beak: float = 0  # how far the ends are drawn out into points that could pass for tubes
    wiggle: float = 0  # radians by which tubes swerve every few widths
    lumpiness: float = 0  # how much a tube's width varies along it
    swollen_tips: float = 0  # share of tubes
    diving: float = 0  # share of tubes that grow out of focus
    shadow: float = 0  # how dark they then turn
    appressoria: float = 0  # share of tubes that end in a round cell
    emptied: float = 0  # share of germinated spores whose tubes are faint near the body
    dormant_size: float = 1  # of the ungerminated spores that have not swollen
    bumps: float = 0  # a spore's mean number
    roughness: float = 0  # of the wall
    constriction: float = 0  # at the septa
    variety: float = 0  # how much spores differ in contrast
    burst: float = 0  # share of spores that have spilt their contents

    @classmethod
    def random(cls, rng: np.random.Generator, species: Species, diameter: float) -> Self:
        uniform = rng.uniform
        return cls(
            species=species,
            diameter=diameter,
            slenderness=float(np.exp(uniform(*np.log(species.slenderness)))),
            sagitta=uniform(*species.sagitta),
            taper=uniform(*species.taper),
            fullness=uniform(2, 3.2 if species.slenderness[0] > 2 else 2.15),
            wall=diameter * uniform(*species.wall),
            septum_contrast=uniform(0.25, 1),
            granules=uniform(3, 25) * (rng.random() < 0.7),
            tube_width=uniform(*species.tube_width),
            tube_length=uniform(*species.tube_length),
            tube_bend=uniform(0.1, 0.8),
            tube_contrast=uniform(0.65, 1),
            second_tube=uniform(*species.second_tube),
            branching=uniform(0, 0.3),
            open_necks=rng.random() < 0.35,
            defocused=uniform(0, 0.25),
            pigment=uniform(*species.pigment),
            club=uniform(*species.club),
            tube_density=log_uniform(rng, 0.45, 1.3),
        )

    @property
    def girth(self) -> float:
        """The side, in px, of a square as large as a body's length by its width."""
        return float(self.diameter / self.slenderness**0.5)

    @property
    def is_long(self) -> bool:
        return self.slenderness > 2.2

    def unruly(self, rng: np.random.Generator) -> Self:
        """The strain as real cultures often are: mixed in size, with odd and spent spores."""

        def at_times(share: float, low: float, high: float) -> float:
            return rng.uniform(low, high) * (rng.random() < share)

        long = self.is_long
        return replace(
            self,
            wild=True,
            size_spread=rng.uniform(0.04, 0.26 if long else 0.15),
            stunted=at_times(0.4 * long, 0, 0.3),
            overgrown=at_times(0.3 * long, 0, 0.4),
            faded=rng.uniform(0, 0.12),
            beak=at_times(0.5 * long, 0, 1),
            tube_bend=rng.uniform(0.1, 1.2),
            tube_contrast=rng.uniform(0.3, 1),
            branching=at_times(0.5, 0, 0.6),
            wiggle=at_times(0.75, 0.03, 0.3),
            lumpiness=at_times(0.7, 0, 0.16),
            swollen_tips=at_times(0.35, 0, 0.5),
            diving=at_times(0.55, 0, 0.7),
            shadow=at_times(0.4, 0.1, 0.6),
            appressoria=at_times(0.12 * long, 0.2, 0.9),
            emptied=at_times(0.25, 0, 0.7),
            dormant_size=1 - at_times(0.55 * (not long), 0.15, 0.62),
            bumps=at_times(0.5 * (not long), 0, 1.5),
            roughness=at_times(0.4, 0, 0.05),
            constriction=at_times(0.35 * long, 0, 0.25),
            variety=at_times(0.7, 0, 0.4),
            burst=at_times(0.2 * (not long), 0, 0.25),
        )

    def grow(self, rng: np.random.Generator, germinated: bool) -> Spore:
        """A spore that lies along the x axis."""
        dormant = not germinated and rng.random() < 0.55
        length = self.diameter * self._relative_length(rng) * (self.dormant_size if dormant else 1)
        # Longer spores are hardly wider, unless they are round.
        girth = np.sqrt(length * self.diameter) if self.is_long else length
        if self.overgrown and rng.random() < self.overgrown:
            length, girth = self.diameter * rng.uniform(1.2, 2), self.diameter
        width = girth / self.slenderness * rng.uniform(0.88, 1.12)
        bow = self.sagitta * rng.uniform(0.4, 1.5) * rng.choice((-1, 1))
        hook, lean = rng.uniform(-0.4, 0.4), rng.uniform(-0.18, 0.18) + self.club
        rise = bow * (1 - ALONG**2) * (1 + hook * ALONG)
        spine = length * np.column_stack([ALONG / 2, rise])
        profile = (1 - abs(ALONG) ** self.fullness) ** self.taper * (1 + lean * ALONG)
        if self.beak:
            profile *= 1 - self.beak * rng.uniform(0, 0.7, 2).repeat(MIDDLE + 1)[1:] * ALONG**4
        if self.constriction:
            profile *= 1 + self.constriction * np.cos(ALONG * rng.uniform(6, 12)) * rng.random()
        outline = ribbon(spine, width / 2 * profile)
        if self.roughness:
            outline += rng.normal(0, self.roughness * width / 2, outline.shape)
        body = Spore(spine, outline, width, (), dormant=dormant)
        count = min(rng.geometric(1 - self.second_tube), self.species.most_tubes) * germinated
        bumps = tuple(self._bump(rng, body) for _ in range(rng.poisson(self.bumps)))
        return replace(body, tubes=self.sprout(rng, body, count), bumps=bumps)

    def sprout(self, rng: np.random.Generator, body: Spore, count: int) -> tuple[Tube, ...]:
        """Tubes from either end in turn, or from places round the wall that are well apart."""
        first, around = int(rng.integers(2)), 2 * len(ALONG)
        tubes: list[Tube] = []
        for index in range(count):
            end, place = (first + index) % 2, None
            if not self.species.polar or index > 1:
                place = end * len(ALONG) + round(rng.normal(0, around / (9 if index < 2 else 4)))
                place %= around
                end = int(around / 4 < place < 3 * around / 4)
            tube = self._tube(rng, body, end, place)
            if all(np.hypot(*(tube.line[0] - t.line[0])) > 1.5 * tube.width for t in tubes):
                tubes.append(tube)
        return tuple(tubes)

    def _bump(self, rng: np.random.Generator, body: Spore) -> np.ndarray:
        base, outward = _wall_at(body, int(rng.integers(len(body.outline))))
        reach = body.width * np.linspace(-0.2, rng.uniform(0.06, 0.28), 4)
        return hypha(base + reach[:, None] * outward, body.width * rng.uniform(0.15, 0.42))

    def _relative_length(self, rng: np.random.Generator) -> float:
        if not self.wild:
            return rng.triangular(0.72, 1, 1.28)
        if rng.random() < self.stunted:
            return rng.uniform(0.36, 0.65)
        return float(np.clip(rng.lognormal(0, self.size_spread), 0.4, 1.9))

    def _tube(self, rng: np.random.Generator, body: Spore, end: int, place: int | None) -> Tube:
        """From the tip of the body, unless `place` is a point of its outline."""
        spine = body.spine[::-1] if end == 0 else body.spine
        base, outward = spine[-1], (spine[-1] - spine[-4]) / span(spine[-4:])
        if place is not None:
            base, outward = _wall_at(body, place)
        angle = heading(outward) + np.clip(rng.normal(0, 0.35), -0.9, 0.9)
        shortest, longest = self.species.tube_limits
        spread = 1.7 if self.wild else 3
        reach = shortest + (self.tube_length - shortest) * rng.gamma(spread, 1.12 / spread)
        # The tube of a stunted spore must still be long enough to see.
        shortest *= max(1, 0.7 * self.diameter / span(spine))
        reach = span(spine) * float(np.clip(reach, shortest, longest))
        width = max(body.width * self.tube_width * rng.uniform(0.85, 1.15), self.girth / 15)
        kinks = int(reach / (2 * width + 0.25 * self.girth)) * bool(self.wiggle)
        bend = self.tube_bend * min(reach / span(spine), 1) ** 0.5
        line = wander(rng, np.zeros(2), angle, 1, bend, kinks, self.wiggle)
        line = base + line * reach / max(span(line), 0.6)
        # The outline starts inside the body, so that the two join without a gap.
        root = base - outward * min(width * (1.2 if place is None else 0.6), body.width)
        outlines = [hypha(np.vstack([root, line]), width, self._swell(rng, reach / width))]
        branches: list[np.ndarray] = []
        for _ in range(3 if self.wild else 1):
            if reach < (6 + 8 * len(branches)) * width or rng.random() >= self.branching:
                break
            fork = int(len(line) * rng.uniform(0.15, 0.7))
            aside = rng.choice((-1, 1)) * rng.uniform(0.6, 1.5)
            length = max(span(line[fork:]) * rng.uniform(0.15, 0.7), 2.5 * width)
            angle = heading(line[fork + 1] - line[fork]) + aside
            branches.append(wander(rng, line[fork], angle, length, 0.3, kinks // 3, self.wiggle))
            outlines.append(hypha(branches[-1], 0.85 * width))
        return Tube(end, line, tuple(outlines), tuple(branches), width)

    def _swell(self, rng: np.random.Generator, widths_long: float) -> np.ndarray:
        swell = np.exp(rng.normal(0, self.lumpiness, 2 + int(widths_long / 1.5)))
        swell *= np.linspace(1, 1 - 2 * self.lumpiness * rng.uniform(-0.5, 1), len(swell))
        if widths_long > 4 and rng.random() < self.swollen_tips:
            swell[-1] *= rng.uniform(1.3, 2.2)
        return swell


def _wall_at(body: Spore, place: int) -> tuple[np.ndarray, np.ndarray]:
    """A point of the outline, and the unit vector that points out of the body there."""
    before, base, after = body.outline.take([place - 3, place, place + 3], axis=0, mode="wrap")
    normal = (after - before)[::-1] * (-1, 1)
    normal *= np.sign(normal @ (base - body.spine[MIDDLE]))
    return base, normal / max(np.hypot(*normal), 1e-9)
