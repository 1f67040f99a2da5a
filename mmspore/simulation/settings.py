"""What a user may fix about simulated fields. Whatever is left open varies at random."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mmspore.errors import UserError

from .lines import Size
from .optics import OPTICS, Microscope, random_microscope
from .species import Range, Species, log_uniform, random_species
from .spores import Strain

BOXES = ("body", "tubes")
_SIDES = (64, 8192)  # px
_MAX_SPORES = 5000
_JITTER = 0.1  # of the default body length, between fields


def checked_range(name: str, value: float | Range, low: float, high: float) -> Range:
    """A number, or a pair of them, as a range within the limits."""
    values = np.ravel(value).tolist()
    if len(values) not in (1, 2) or not low <= values[0] <= values[-1] <= high:
        given = "-".join(f"{v:g}" for v in values)
        raise UserError(f"{name} {given}: must lie between {low:g} and {high:g}, smallest first")
    return values[0], values[-1]


def checked_size(size: Size) -> Size:
    for side in size:
        checked_range("size", side, *_SIDES)
    return int(size[0]), int(size[1])


def checked_seed(seed: int) -> int:
    if seed < 0:
        raise UserError(f"seed {seed}: must not be negative")
    return seed


def stream(seed: int, *index: int) -> np.random.Generator:
    """Random numbers that depend on the seed and the index only."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=index))


@dataclass(frozen=True)
class FieldSettings:
    species: Species
    size: Size
    diameter: Range  # px
    spores: Range | None
    optics: str | None
    boxes: str
    wild: bool = False
    bend: Range | None = None  # radians
    branching: float | None = None  # share of the tubes that are long enough
    tube_length: Range | None = None  # body lengths

    @classmethod
    def of(
        cls,
        species: Species,
        *,
        size: Size | None = None,
        diameter: float | Range | None = None,
        spores: int | Range | None = None,
        optics: str | None = None,
        boxes: str | None = None,
        wild: bool = False,
        bend: float | Range | None = None,
        branching: float | None = None,
        tube_length: float | Range | None = None,
    ) -> Self:
        """The user's choices, checked, over the species' defaults."""
        for name, value, choices in ("optics", optics, OPTICS), ("boxes", boxes, BOXES):
            if value is not None and value not in choices:
                raise UserError(f"{name} {value}: choose one of {', '.join(choices)}")
        size = checked_size(size or species.size)
        if diameter is None:
            diameter = species.diameter * (1 - _JITTER), species.diameter * (1 + _JITTER)
        if tube_length is not None:
            tube_length = checked_range("tube length", tube_length, species.tube_limits[0], 20)
        return cls(
            species=species,
            size=size,
            diameter=checked_range("diameter", diameter, 12, min(size) / 2),
            spores=None if spores is None else checked_range("spores", spores, 0, _MAX_SPORES),
            optics=optics,
            boxes=boxes or species.boxes,
            wild=wild or species.open_ended,
            tube_length=tube_length,
            bend=None if bend is None else checked_range("bend", bend, 0, 2),
            branching=None if branching is None else checked_range("branching", branching, 0, 1)[0],
        )

    def draw_setup(self, rng: np.random.Generator) -> tuple[Strain, Microscope]:
        species, diameter = self.species, log_uniform(rng, *self.diameter)
        if species.open_ended:
            # Bodies of any shape then cover about the same area.
            species = random_species(rng)
            diameter *= species.slenderness[0] ** 0.5
        if self.tube_length:
            median = log_uniform(rng, *self.tube_length)
            limits = max(species.tube_limits[0], median / 3), 2 * median
            species = replace(species, tube_length=(median, median), tube_limits=limits)
        strain = Strain.random(rng, species, diameter)
        optics = random_microscope(rng, strain.diameter, strain.girth, self.optics, self.wild)
        if self.wild:
            strain = strain.unruly(rng)
        if self.bend is not None:
            strain = replace(strain, tube_bend=rng.uniform(*self.bend))
        if self.branching is not None:
            strain = replace(strain, branching=self.branching)
        return strain, optics

    def spore_range(self, diameter: float) -> tuple[int, int]:
        """The fewest and most spores in a field: as given, or at the default field's density."""
        if self.spores:
            return int(self.spores[0]), int(self.spores[1])
        room = np.prod(self.size) / np.prod(self.species.size)
        if abs(diameter / self.species.diameter - 1) > _JITTER:
            room *= (self.species.diameter / diameter) ** 2
        fewest, most = np.clip(np.multiply(self.species.spores, room).round(), 1, _MAX_SPORES)
        return int(fewest), int(most)
