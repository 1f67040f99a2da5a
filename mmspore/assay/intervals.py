"""95% intervals of a treatment's figures, with the replicate as the unit of error."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

COUNTING_ERROR = "counting error only"
BETWEEN_REPLICATES = "between replicates"
BETWEEN_EXPERIMENTS = "between experiments"


class Interval(NamedTuple):
    """NaN where nothing was measured. `basis` says which error the limits allow for."""

    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    basis: str = ""


def quantile(df: float = math.inf) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    if df == math.inf:
        return NormalDist().inv_cdf(0.975)
    from scipy.special import stdtrit  # slow to import, and plain counts do without it

    return float(stdtrit(df, 0.975))


def rate_interval(germinated: ArrayLike, total: ArrayLike) -> Interval:
    """The pooled percentage, from counts with one entry per replicate.

    Wilson's interval, for as many independent spores as the replicates' scatter is worth.
    """
    germinated, total = (np.atleast_1d(np.asarray(x, float)) for x in (germinated, total))
    germinated, total = germinated[total > 0], total[total > 0]
    if not len(total):
        return Interval()
    share = germinated.sum() / total.sum()
    k = quantile() ** 2 / total.sum()
    if 0 < share < 1:
        k = max(k, replicate_margin(germinated, total) ** 2 / (share * (1 - share)))
    centre = (share + k / 2) / (1 + k)
    margin = math.sqrt(k * share * (1 - share) + k * k / 4) / (1 + k)
    lower, upper = np.clip([centre - margin, centre + margin], [0, share], [share, 1])
    return Interval(100 * share, 100 * lower, 100 * upper, _basis(len(total)))


def mean_interval(replicates: Sequence[ArrayLike]) -> Interval:
    """The mean length or degree over all spores, from one array of values per replicate.

    NaN values are left out. The interval is never narrower than the spores' own scatter makes it.
    """
    arrays = [np.atleast_1d(np.asarray(values, float)) for values in replicates]
    arrays = [kept for values in arrays if len(kept := values[~np.isnan(values)])]
    if not arrays:
        return Interval()
    spores = np.concatenate(arrays)
    mean = float(spores.mean())
    if len(spores) == 1:
        return Interval(mean, basis=COUNTING_ERROR)
    margin = max(
        quantile(len(spores) - 1) * spores.std(ddof=1) / math.sqrt(len(spores)),
        replicate_margin(np.array([a.sum() for a in arrays]), np.array([len(a) for a in arrays])),
    )
    least = 0.0 if spores.min() >= 0 else -math.inf
    return Interval(mean, max(mean - margin, least), mean + margin, _basis(len(arrays)))


def inhibition_interval(treated: Interval, control: Interval) -> Interval:
    """100 · (1 − treated / control), with limits recovered from those of the two (MOVER)."""
    if math.isnan(treated.estimate) or not control.estimate > 0:
        return Interval()
    if treated.estimate < 0:  # as a reading less its blank can be
        return Interval(100 * (1 - treated.estimate / control.estimate))
    product = treated.estimate * control.estimate

    def ratio_limit(top: float, bottom: float, side: int) -> float:
        a, c = bottom * (2 * control.estimate - bottom), top * (2 * treated.estimate - top)
        root = math.sqrt(max(product**2 - a * c, 0))
        if side < 0:  # this form of the smaller root also holds where a ≤ 0
            return c / (product + root) if product + root else 0.0
        return (product + root) / a if a > 0 else math.nan

    return Interval(
        100 * (1 - treated.estimate / control.estimate),
        100 * (1 - ratio_limit(treated.upper, control.lower, 1)),
        100 * (1 - ratio_limit(treated.lower, control.upper, -1)),
        COUNTING_ERROR if COUNTING_ERROR in (treated.basis, control.basis) else BETWEEN_REPLICATES,
    )


def replicate_margin(sums: np.ndarray, sizes: np.ndarray) -> float:
    """The half-width for Σsums / Σsizes; with equal sizes, Student's over the replicates' means."""
    if len(sizes) < 2:
        return 0.0
    residuals = sums - sizes * sums.sum() / sizes.sum()
    # A large replicate pulls the mean towards itself, which hides part of its error.
    variance = (residuals**2 / (1 - sizes / sizes.sum())).sum() / sizes.sum() ** 2
    return quantile(len(sizes) - 1) * math.sqrt(variance)


def _basis(replicates: int) -> str:
    return BETWEEN_REPLICATES if replicates > 1 else COUNTING_ERROR
