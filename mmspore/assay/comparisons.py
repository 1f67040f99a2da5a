"""Which treatments differ: Tukey's letters among all, and Dunnett's test against the control.

SciPy has both tests, but takes a second to import them and as long again for each table.
"""

import math
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, ndtr

_LEVEL = 0.05
# A standard normal variable, as points and their weights.
_Z = np.linspace(-7, 7, 57)
_Z_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class Anova:
    """A one-way analysis of variance, on a scale where treatments scatter about alike."""

    means: np.ndarray
    sizes: np.ndarray
    # One replicate's variance and its df. A difference must stand out against each of these.
    errors: list[tuple[float, float]]

    def letters(self) -> list[str]:
        """Treatments that share no letter differ. The highest mean has `a`."""
        order = np.argsort(-self.means, kind="stable")
        means, shares = self.means[order], 1 / self.sizes[order]
        least = max(_range_quantile(len(means), df) * math.sqrt(v) for v, df in self.errors)
        differ = np.abs(means[:, None] - means) > least * np.sqrt((shares[:, None] + shares) / 2)
        found = [""] * len(means)
        for number, group in enumerate(_alike_groups(differ)):
            lap, letter = divmod(number, len(string.ascii_letters))
            for member in group:
                found[order[member]] += f"{string.ascii_letters[letter]}{lap or ''}"
        return found

    def against(self, control: int, treated: Sequence[int]) -> np.ndarray:
        """Two-sided p-values, adjusted for comparing all of `treated` with `control`."""
        sizes, base = self.sizes[list(treated)], self.sizes[control]
        gaps = np.abs(self.means[list(treated)] - self.means[control])
        gaps /= np.sqrt(1 / sizes + 1 / base)
        loads = np.sqrt(sizes / (sizes + base))
        return np.max([_dunnett(gaps / math.sqrt(v), loads, df) for v, df in self.errors], axis=0)


def analyse(values: Sequence[np.ndarray], totals: Sequence[np.ndarray] | None) -> Anova | None:
    """From each treatment's replicates: percentages of `totals` spores, or measurements.

    None if no replicates show how far a treatment scatters.
    """
    errors, ends = [], [0.0]
    if totals is not None:
        values, ends = [np.arcsin(np.sqrt(each / 100)) for each in values], [0, math.pi / 2]
        # Replicates that happen to agree closely are still subject to counting error.
        errors.append((float(np.mean(0.25 / np.concatenate(totals))), math.inf))
    elif min(each.min() for each in values) >= 0:
        values = [np.sqrt(each) for each in values]
    # A treatment at the very end of the scale cannot scatter, and would flatter the others.
    free = [each for each in values if not (np.ptp(each) == 0 and each[0] in ends)]
    squares = sum(((each - each.mean()) ** 2).sum() for each in free)
    if squares > 1e-20:
        df = sum(len(each) - 1 for each in free)
        errors.append((squares / df, df))
    elif not errors or all(len(each) == 1 for each in values):
        return None
    return Anova(np.array([v.mean() for v in values]), np.array([len(v) for v in values]), errors)


def _alike_groups(differ: np.ndarray) -> list[list[int]]:
    """The largest sets in which no two differ (Piepho's insert and absorb)."""
    groups = {frozenset(range(len(differ)))}
    for member, row in enumerate(differ):
        others = frozenset(np.flatnonzero(row).tolist())
        split = {group for group in groups if member in group and group & others}
        parts = {part for group in split for part in (group - {member}, group - others)}
        groups = (groups - split) | parts
        groups -= {part for part in parts if any(part < group for group in groups)}
    return sorted(map(sorted, groups))


@cache
def _spread(df: float) -> tuple[np.ndarray, np.ndarray]:
    """An estimated standard deviation over the true one, as points and their weights."""
    if df == math.inf:
        return np.ones(1), np.ones(1)
    low, high = np.sqrt(chdtri(df, [1 - 1e-9, 1e-9]) / df)
    points = np.geomspace(low, high, 48 + 160 // int(df))
    weights = np.exp(df * (np.log(points) + (1 - points**2) / 2))
    return points, weights / weights.sum()


@cache
def _range_quantile(count: int, df: float) -> float:
    """The studentised range that `count` equal means exceed once in twenty."""
    points, weights = _spread(df)

    def beyond(reach: float) -> float:
        within = (ndtr(_Z) - ndtr(_Z - reach * points[:, None])) ** (count - 1)
        return 1 - count * weights @ within @ _Z_WEIGHTS - _LEVEL

    return brentq(beyond, 1, 200, xtol=1e-6)


def _dunnett(statistics: np.ndarray, loads: np.ndarray, df: float) -> np.ndarray:
    """The chance that any comparison passes each statistic. They share the control's error."""
    points, weights = _spread(df)
    reach = (statistics[:, None] * points)[..., None]
    within = np.ones((len(statistics), len(points), len(_Z)))
    for load, count in zip(*np.unique(loads, return_counts=True), strict=True):
        own = math.sqrt(1 - load**2)
        within *= (ndtr((load * _Z + reach) / own) - ndtr((load * _Z - reach) / own)) ** count
    # The sum is no more exact than this.
    return np.clip(1 - within @ _Z_WEIGHTS @ weights, 1e-8, 1)
