"""The count, rate and mean lengths of a group of spores."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import numpy as np

Measure = Literal["degree", "tube_length", "traced_degree", "traced_tube_length"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
# The measures that need no scale.
DEGREES: tuple[Measure, ...] = ("degree", "traced_degree")
# Spores that are not counted; then counted ones that are flagged; then images.
FLAGGED = ("left_out", "clumped", "cut_tubes", "untraced", "blurred_images")


def fill_censored(values: np.ndarray, lower_bound: np.ndarray) -> np.ndarray:
    """Replace each value that is only a lower bound by the Kaplan-Meier mean of the longer ones.

    The longest is taken as it is. The mean of the result is the Kaplan-Meier mean.
    """
    if not lower_bound.any():
        return values
    order = np.lexsort((lower_bound, values))[::-1]
    longest_first, bound = values[order], lower_bound[order]
    bound[0] = False
    # Each bound shares its weight among the longer values.
    weights = np.cumprod((1 + bound / np.arange(len(values)).clip(min=1))[::-1])[::-1] * ~bound
    filled = np.empty_like(values)
    longer_mean = (weights * longest_first).cumsum() / weights.cumsum()
    filled[order] = np.where(bound, longer_mean, longest_first)
    return filled


@dataclass(frozen=True, eq=False)
class Tally:
    """The counted spores of a field, a replicate or a treatment. Unmeasured figures are NaN."""

    spores: int
    germinated: float
    has_points: bool
    # Each is (T,), for the tubes of every germinated spore that was measured. Traced values are NaN
    # where labels were counted without their image.
    values: dict[Measure, np.ndarray]
    cut: np.ndarray
    # (T,) each tube's spore, counted from 0.
    owners: np.ndarray
    # How many of each kind in FLAGGED.
    flagged: Counter[str] = field(default_factory=Counter)

    @classmethod
    def pool(cls, tallies: Sequence[Self]) -> Self:
        nothing = np.empty(0, bool)
        firsts = np.cumsum([0, *(tally.owners.max(initial=-1) + 1 for tally in tallies)])
        owners = [tally.owners + first for tally, first in zip(tallies, firsts, strict=False)]
        return cls(
            spores=sum(tally.spores for tally in tallies),
            germinated=sum(tally.germinated for tally in tallies) if tallies else math.nan,
            has_points=all(tally.has_points for tally in tallies),
            values={
                name: np.concatenate([nothing, *(tally.values[name] for tally in tallies)])
                for name in MEASURES
            },
            cut=np.concatenate([nothing, *(tally.cut for tally in tallies)]),
            owners=np.concatenate([np.empty(0, int), *owners]),
            flagged=sum((tally.flagged for tally in tallies), Counter()),
        )

    @property
    def rate(self) -> float:
        return 100 * self.germinated / self.spores if self.spores else math.nan

    @property
    def degree(self) -> float:
        return self.mean("degree")

    @property
    def germinated_degree(self) -> float:
        return self.germinated_mean("degree")

    def germinated_mean(self, measure: Measure) -> float:
        values = self._known(measure)
        return float(values.mean()) if len(values) else math.nan

    def mean(self, measure: Measure) -> float:
        """Over all spores, the ungerminated ones as 0."""
        values = self.per_spore(measure)
        return float(values.mean()) if len(values) else math.nan

    def per_spore(self, measure: Measure) -> np.ndarray:
        """A value for every spore, or for none if the measure was not taken.

        A germinated spore with missing points stands at the mean of the other germinated ones.
        """
        known = self._known(measure)
        if not (self.has_points and self.spores) or (self.germinated and not len(known)):
            return np.empty(0)
        values = np.zeros(self.spores)
        if len(known):
            values[: int(self.germinated)] = known.mean()
            values[: len(known)] = known
        return values

    def _known(self, measure: Measure) -> np.ndarray:
        taken = np.isfinite(self.values[measure])
        # Tube by tube: the edge cuts one whatever the others' lengths, which is not true of sums.
        tubes = np.full(len(taken), np.nan)
        tubes[taken] = fill_censored(self.values[measure][taken], self.cut[taken])
        spores = np.bincount(self.owners, tubes)
        return spores[np.isfinite(spores)]
