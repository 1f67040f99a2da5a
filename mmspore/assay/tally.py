"""The count, rate and mean lengths of a group of spores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


def censored_mean(values: np.ndarray, lower_bound: np.ndarray) -> float:
    """The Kaplan-Meier mean, where the values marked `lower_bound` are only known to be exceeded.

    Each of those hands its weight on to the longer ones; the longest is taken as it is.
    """
    if not lower_bound.any():
        return float(values.mean()) if len(values) else math.nan
    order = np.lexsort((lower_bound, values))
    values, passes_on = values[order], lower_bound[order]
    passes_on[-1] = False
    longer = np.maximum(np.arange(len(values))[::-1], 1)
    weights = np.cumprod(1 + passes_on / longer) * ~passes_on
    return float(weights @ values / len(values))


@dataclass(frozen=True, eq=False)
class Tally:
    """The counted spores of a field, a replicate or a treatment. Unmeasured figures are NaN."""

    spores: int
    germinated: float
    has_points: bool
    # One entry for each germinated spore with all its points.
    degrees: np.ndarray
    tube_lengths: np.ndarray
    cut: np.ndarray

    @classmethod
    def pool(cls, tallies: Sequence[Self]) -> Self:
        """One or more tallies as one."""
        return cls(
            spores=sum(tally.spores for tally in tallies),
            germinated=sum(tally.germinated for tally in tallies),
            has_points=all(tally.has_points for tally in tallies),
            degrees=np.concatenate([tally.degrees for tally in tallies]),
            tube_lengths=np.concatenate([tally.tube_lengths for tally in tallies]),
            cut=np.concatenate([tally.cut for tally in tallies]),
        )

    @property
    def rate(self) -> float:
        return 100 * self.germinated / self.spores if self.spores else math.nan

    @property
    def germinated_degree(self) -> float:
        """Mean degree of the germinated spores."""
        return censored_mean(self.degrees, self.cut)

    @property
    def degree(self) -> float:
        """Mean degree of all spores, the ungerminated ones as 0."""
        return self._over_all_spores(self.germinated_degree)

    @property
    def germinated_tube_length(self) -> float:
        return censored_mean(self.tube_lengths, self.cut)

    @property
    def tube_length(self) -> float:
        """Mean tube length of all spores, the ungerminated ones as 0."""
        return self._over_all_spores(self.germinated_tube_length)

    def _over_all_spores(self, germinated_mean: float) -> float:
        if not self.has_points:
            return math.nan
        return 0.0 if self.rate == 0 else germinated_mean * self.rate / 100
