"""The error of a fitted curve, allowing for replicates that scatter more than counts would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from .fitting import Fit
from .intervals import quantile

# How strong the evidence must be that whole replicates lie above or below the curve.
_SHIFT_P_VALUE = 0.01
# A kind of scatter is ruled out when its log-likelihood is this far behind the other's.
_RULED_OUT = 2.0


@dataclass(frozen=True, eq=False)
class Error:
    """The standard error of one function of a fit's parameters."""

    se: float
    df: float
    # Each row's part in it, with a sum of squares of 1. Curves that share rows are correlated.
    parts: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def margin(self) -> float:
        return quantile(self.df) * self.se


def summed_df(errors: Sequence[Error], weights: ArrayLike = 1) -> float:
    """The degrees of freedom of a weighted sum of independent estimates (Welch)."""
    variances = (np.array([error.se for error in errors]) * weights) ** 2 + np.finfo(float).tiny
    per_df = ((variances / variances.sum()) ** 2 / [error.df for error in errors]).sum()
    return 1 / per_df if per_df else math.inf


class Scatter:
    """How a fit's rows scatter about it.

    A count's variance is its binomial variance times 1 + σ² · load. Replicates may differ in
    the logit of their rate or in their sensitivity to the dose. Each gives its own loads, and the
    widest interval that the data do not rule out is taken. One factor for all rows would
    understate the error where it matters most, on the steep part of the curve.
    """

    def __init__(self, fit: Fit, replicates: np.ndarray | None, overdispersion: bool) -> None:
        self.fit, total = fit, fit.model.total
        # Plausible multiples of each row's plain variance, the likeliest first, with their df.
        self.kinds = [(np.ones(len(fit.fitted)), fit.df if total is None else math.inf)]
        if overdispersion and total is not None and fit.df > 0:
            basis = np.linalg.qr(fit.sensitivity)[0]
            by_rate = (total - 1) * fit.fitted * (1 - fit.fitted)
            by_dose = (1 - 1 / total) * fit.sensitivity[:, 1] ** 2
            kinds = [_inflation(fit.residuals, basis, load) for load in (by_rate, by_dose)]
            support = np.array([_likelihood(fit.residuals, basis, kind) for kind, _ in kinds])
            behind = support.max() - support
            self.kinds = [kinds[k] for k in np.argsort(behind) if behind[k] < _RULED_OUT]
        self.inflation = self.kinds[0][0]
        # Each row's replicate, if whole replicates lie off the curve.
        self.shifted = None
        if overdispersion and replicates is not None:
            codes = np.unique(replicates, return_inverse=True)[1]
            self.shifted = codes if self._replicates_are_shifted(codes) else None

    def error(self, gradient: np.ndarray) -> Error:
        influence = self.fit.influence @ gradient
        parts = influence * np.sqrt(self.inflation)
        parts /= np.linalg.norm(parts) or 1
        plain = gradient @ self.fit.covariance @ gradient
        variances = [(plain + (kind - 1) @ influence**2, df) for kind, df in self.kinds]
        if self.shifted is not None:
            moves = np.bincount(self.shifted, influence * self.fit.residuals)
            variances.append((len(moves) * moves.var(ddof=1), len(moves) - 1))
        errors = [Error(math.sqrt(variance), df, parts) for variance, df in variances]
        return max(errors, key=lambda error: error.margin)

    def _replicates_are_shifted(self, codes: np.ndarray) -> bool:
        """An F test of whether a replicate errs the same way at every dose, as a day's run may."""
        fit, between = self.fit, codes.max()
        within = fit.df - between
        if fit.model.total is not None:  # rows that expect next to no spore cannot scatter
            within -= (fit.model.total * fit.noise < 0.5).sum()
        if between < 1 or within < 2:
            return False
        residuals = fit.residuals / np.sqrt(self.inflation)
        # How each row's residual would answer to a shift of its whole replicate.
        shift = fit.fitted if fit.model.total is None else np.sqrt(1 - 1 / self.inflation)
        sizes = np.bincount(codes, shift**2)
        explained = (np.bincount(codes, shift * residuals) ** 2 / np.where(sizes, sizes, 1)).sum()
        rest = residuals @ residuals - explained
        if rest < 1e-6:
            return explained > 1
        return fdtrc(between, within, explained / between / (rest / within)) < _SHIFT_P_VALUE


def _inflation(
    residuals: np.ndarray, basis: np.ndarray, load: np.ndarray
) -> tuple[np.ndarray, float]:
    """1 + σ² · load, and the df behind σ². Fitting absorbed the scatter along `basis`."""
    leverage = (basis**2).sum(1)
    # A squared residual is expected to be 1 − leverage + σ² · gain.
    gain = load * (1 - 2 * leverage) + ((basis @ ((basis.T * load) @ basis)) * basis).sum(1)
    excess = residuals**2 - (1 - leverage)
    if load @ gain < 1e-6 or load @ excess <= 0:
        return np.ones(len(load)), math.inf
    variance = 0.0
    for _ in range(20):  # half steps, since full ones can oscillate
        weight = load / (1 + variance * load) ** 2
        variance = (variance + max(weight @ excess / (weight @ gain), 0)) / 2
    share = load / (1 + variance * load)
    df = (share @ (1 - leverage)) ** 2 / (share**2 @ (1 - leverage))
    return 1 + variance * load, max(float(df), 1.0)


def _likelihood(residuals: np.ndarray, basis: np.ndarray, inflation: np.ndarray) -> float:
    """The restricted normal log-likelihood of Pearson residuals with these variances."""
    absorbed = np.linalg.slogdet((basis.T / inflation) @ basis)[1]
    return -float((np.log(inflation) + residuals**2 / inflation).sum() + absorbed) / 2
