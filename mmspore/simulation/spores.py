"""The shape of one spore with its germ tubes, and how it is painted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .lines import arc_length, heading, hypha, ribbon, rotation, span, wander
from .slide import Slide, cytoplasm, wall
from .species import Species

# Places along the body, from -1 to 1; closer together where the ends curve.
_ALONG = -np.cos(np.linspace(0, np.pi, 33))
MIDDLE = len(_ALONG) // 2


@dataclass(frozen=True, eq=False)
class Tube:
    end: int  # the Head it leaves, 0 or 1
    line: np.ndarray  # (P, 2) centre line from the body's wall to the tip
    outlines: tuple[np.ndarray, ...]  # its own, then any branch's
    branches: tuple[np.ndarray, ...] = ()  # centre lines, from the fork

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

    @property
    def outlines(self) -> list[np.ndarray]:
        """The body's outline, then those of its tubes."""
        return [self.outline, *(outline for tube in self.tubes for outline in tube.outlines)]

    def moved(self, angle: float, centre: np.ndarray) -> Self:
        """The spore turned about its middle, which then lies on `centre`."""
        turn = rotation(angle)
        shift = centre - self.spine[MIDDLE] @ turn

        def move(*lines: np.ndarray) -> tuple[np.ndarray, ...]:
            return tuple(line @ turn + shift for line in lines)

        tubes = tuple(
            Tube(t.end, move(t.line)[0], move(*t.outlines), move(*t.branches)) for t in self.tubes
        )
        spine, outline = move(self.spine, self.outline)
        return replace(self, spine=spine, outline=outline, tubes=tubes)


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
    # The rest is set by `unruly`.
    wild: bool = False
    size_spread: float = 0  # standard deviation of log length
    stunted: float = 0  # share of spores of about half the usual length
    overgrown: float = 0  # share of spores of up to twice the usual length, and no wider
    faded: float = 0  # share of spores that have lost most of their contrast
    beak: float = 0  # how far the ends are drawn out into points that could pass for tubes

    @classmethod
    def random(cls, rng: np.random.Generator, species: Species, diameter: float) -> Self:
        uniform = rng.uniform
        return cls(
            species=species,
            diameter=diameter,
            slenderness=float(np.exp(uniform(*np.log(species.slenderness)))),
            sagitta=uniform(*species.sagitta),
            taper=uniform(*species.taper),
            fullness=uniform(2, 3.2 if species.polar else 2.15),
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
        )

    def unruly(self, rng: np.random.Generator) -> Self:
        """The strain as real cultures often are: mixed in size, with odd and spent spores."""
        uniform = rng.uniform
        return replace(
            self,
            wild=True,
            size_spread=uniform(0.07, 0.3 if self.species.polar else 0.15),
            stunted=uniform(0, 0.3) * (self.species.polar and rng.random() < 0.6),
            overgrown=uniform(0, 0.4) * (self.species.polar and rng.random() < 0.5),
            faded=uniform(0, 0.12),
            beak=uniform(0, 1) * (self.species.polar and rng.random() < 0.6),
            tube_bend=uniform(0.1, 1.4),
            branching=uniform(0, 0.5),
        )

    def grow(self, rng: np.random.Generator, germinated: bool) -> Spore:
        """A spore that lies along the x axis."""
        length = self.diameter * self._relative_length(rng)
        # Longer spores are hardly wider, unless they are round.
        girth = np.sqrt(length * self.diameter) if self.species.polar else length
        if self.overgrown and rng.random() < self.overgrown:
            length, girth = self.diameter * rng.uniform(1.2, 2), self.diameter
        width = girth / self.slenderness * rng.uniform(0.88, 1.12)
        bow = self.sagitta * rng.uniform(0.4, 1.5) * rng.choice((-1, 1))
        hook, lean = rng.uniform(-0.4, 0.4), rng.uniform(-0.18, 0.18)
        rise = bow * (1 - _ALONG**2) * (1 + hook * _ALONG)
        spine = length * np.column_stack([_ALONG / 2, rise])
        profile = (1 - abs(_ALONG) ** self.fullness) ** self.taper * (1 + lean * _ALONG)
        if self.beak:
            profile *= 1 - self.beak * rng.uniform(0, 0.7, 2).repeat(MIDDLE + 1)[1:] * _ALONG**4
        body = Spore(spine, ribbon(spine, width / 2 * profile), width, ())
        count = germinated * (1 + (rng.random() < self.second_tube))
        ends = rng.permutation(2)[:count].tolist()
        return replace(body, tubes=tuple(self._sprout(rng, body, end) for end in ends))

    def _relative_length(self, rng: np.random.Generator) -> float:
        if not self.wild:
            return rng.triangular(0.72, 1, 1.28)
        if rng.random() < self.stunted:
            return rng.uniform(0.36, 0.65)
        return float(np.clip(rng.lognormal(0, self.size_spread), 0.4, 1.9))

    def _sprout(self, rng: np.random.Generator, body: Spore, end: int) -> Tube:
        spine = body.spine[::-1] if end == 0 else body.spine
        base, outward = spine[-1], spine[-1] - spine[-4]
        if not self.species.polar:
            place = end * len(spine) + round(rng.normal(0, len(spine) / 5))
            base = outward = body.outline[place % len(body.outline)]
        angle = heading(outward) + np.clip(rng.normal(0, 0.35), -0.9, 0.9)
        shortest, longest = self.species.tube_limits
        reach = shortest + (self.tube_length - shortest) * rng.gamma(3, 1 / 2.67)
        # The tube of a stunted spore must still be long enough to see.
        shortest *= max(1, 0.7 * self.diameter / span(spine))
        reach = span(spine) * float(np.clip(reach, shortest, longest))
        line = wander(
            rng, np.zeros(2), angle, 1, self.tube_bend * min(reach / span(spine), 1) ** 0.5
        )
        line = base + line * reach / span(line)
        width = body.width * self.tube_width * rng.uniform(0.85, 1.15)
        width = max(width, self.diameter / 32)
        # The outline starts inside the body, so that the two join without a gap.
        root = base - outward / np.hypot(*outward) * width * (1.2 if self.species.polar else 0.6)
        outlines = [hypha(np.vstack([root, line]), width)]
        branches = []
        if reach > 6 * width and rng.random() < self.branching:
            fork = int(rng.integers(7, 14))
            angle = heading(line[fork + 1] - line[fork]) + rng.choice((-1, 1)) * rng.uniform(
                0.6, 1.3
            )
            length = span(line[fork:]) * rng.uniform(0.35, 0.65)
            branches.append(wander(rng, line[fork], angle, length, 0.3))
            outlines.append(hypha(branches[0], 0.85 * width))
        return Tube(end, line, tuple(outlines), tuple(branches))

    def paint(self, rng: np.random.Generator, slide: Slide, spore: Spore) -> None:
        level = rng.uniform(0.8, 1.1)
        defocus = self.diameter * rng.uniform(0.008, 0.025) * (rng.random() < self.defocused)
        if self.wild and not spore.tubes and rng.random() < self.faded:
            level *= rng.uniform(0.3, 0.7)
        tube_level = level * self.tube_contrast
        body, *tubes = spore.outlines
        with slide.patch(np.concatenate(spore.outlines), self.wall, defocus) as pen:
            for outline in reversed(tubes):  # a tube covers the root of its branch
                pen.fill(outline, cytoplasm(tube_level))
                pen.stroke(outline, wall(tube_level), 0.85 * self.wall, closed=True)
            pen.fill(body, cytoplasm(level))
            # Rungs join facing points of the outline; septa and granules lie on them.
            rungs = np.stack([body[: len(_ALONG)], body[: len(_ALONG) - 1 : -1]], axis=1)
            for ink, size in (cytoplasm(0.45 * level), 1.5), ((level / 2, level / 2, 0), 1):
                picked = rungs[rng.integers(6, len(rungs) - 6, rng.poisson(self.granules / 2))]
                across = rng.uniform(0.25, 0.75, (len(picked), 1))
                radii = size * spore.width**0.7 * rng.uniform(0.08, 0.2, len(picked))
                pen.discs(picked[:, 0] * across + picked[:, 1] * (1 - across), radii, ink)
            count = int(rng.integers(*self.species.septa, endpoint=True))
            if count := count if span(spore.spine) > 0.7 * self.diameter else count // 3:
                places = np.linspace(-1, 1, count + 2)[1:-1] * 0.92 + rng.normal(0, 0.03, count)
                share = self.septum_contrast
                ink = (level * (1 - share), level * share, 0)
                pen.stroke(rungs[abs(places[:, None] - _ALONG).argmin(axis=1)], ink, self.wall)
            pen.stroke(body, wall(level), self.wall, closed=True)
            if self.open_necks:
                for tube in spore.tubes:
                    left, right = tube.outlines[0][:12], tube.outlines[0][:-13:-1]
                    lumen = ribbon((left + right) / 2, np.hypot(*(left - right).T) / 4)
                    pen.fill(lumen, cytoplasm(tube_level))
