"""Maximum-likelihood fits of one curve, with no allowance for overdispersion."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize
from scipy.special import gammaln

from .curves import SHAPES, Curve, find_curve

_SLOPES = (0.02, 200.0)
# How far log e may stray from the tested doses when the data do not hold it.
_REACH = 25.0
# Keeps fitted shares off 0 and 1, where the likelihood has no finite value.
_TINY = 1e-10


@dataclass(frozen=True, eq=False)
class Model:
    """A curve and the data it is to explain.

    Parameters are one vector: log|b| for each group, log e for each group, c, d, h.
    """

    curve: Curve
    # That of b: 1 for a falling curve.
    sign: int
    x: np.ndarray
    # Shares for counts.
    y: np.ndarray
    # None for measurements, which are fitted by least squares.
    total: np.ndarray | None
    groups: pd.Categorical
    # For event times: a row is then the share that germinated between `start` and `x`.
    start: np.ndarray | None = None

    @cached_property
    def free(self) -> np.ndarray:
        fitted = [self.curve.c is None, self.curve.d is None, self.curve.hormesis]
        return np.array([True] * 2 * len(self.groups.categories) + fitted)

    @cached_property
    def places(self) -> np.ndarray:
        """Where each row's five parameters are in the vector: (5, rows)."""
        count, group = len(self.groups.categories), self.groups.codes.astype(int)
        return np.stack(np.broadcast_arrays(group, count + group, *(2 * count + np.arange(3))))

    def predict(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected value, and its derivatives by the free parameters."""
        own = parameters[self.places]
        mean, local = self.curve.linearised(self.x, own, self.sign)
        if self.curve.hormesis and self.total is not None:
            # No dose can raise germination past all of the spores.
            mean, local = np.minimum(mean, 1), local * ((mean < 1) | (self.y < 1))
        if self.start is not None:
            ended = np.isfinite(self.x)
            earlier, earlier_local = self.curve.linearised(self.start, own, self.sign)
            mean, local = np.where(ended, mean, 1) - earlier, local * ended - earlier_local
        jacobian = np.zeros((len(mean), len(parameters)))
        jacobian[np.arange(len(mean)), self.places] = local
        return mean, jacobian[:, self.free]

    def loss(self, mean: np.ndarray) -> Any:
        """Half the residual sum of squares, or minus the log-likelihood, over the last axis."""
        if self.total is None:
            return ((self.y - mean) ** 2).sum(-1) / 2
        hits = self.y * np.log(np.abs(mean) + _TINY)
        misses = (1 - self.y) * np.log(np.abs(1 - mean) + _TINY) if self.start is None else 0
        return -(self.total * (hits + misses)).sum(-1)

    def loss_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        mean, jacobian = self.predict(parameters)
        if self.total is None:
            pull = mean - self.y
        else:
            misses = (1 - self.y) / (1 - mean + _TINY) if self.start is None else 0
            pull = self.total * (misses - self.y / (mean + _TINY))
        return self.loss(mean), pull @ jacobian


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted curve. Standard errors come from the observed Hessian."""

    model: Model
    parameters: np.ndarray
    # Whether a parameter ended at the edge of its range, as d does when every spore germinates.
    on_edge: bool

    @property
    def df(self) -> int:
        return len(self.model.y) - int(self.model.free.sum())

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.model.predict(self.parameters)[0]

    @cached_property
    def loss(self) -> float:
        return float(self.model.loss(self.fitted))

    @property
    def residual_se(self) -> float:
        """Of a least-squares fit."""
        return math.sqrt(2 * self.loss / self.df) if self.df > 0 else math.nan

    @property
    def loglik(self) -> float:
        """Of a binomial fit, with the binomial coefficients."""
        total = np.asarray(self.model.total)
        hits = self.model.y * total
        ways = gammaln(total + 1) - gammaln(hits + 1) - gammaln(total - hits + 1)
        return float(ways.sum() - self.loss)

    @cached_property
    def noise(self) -> np.ndarray:
        """Each row's standard deviation under the model."""
        if self.model.total is None:
            return np.full(len(self.fitted), self.residual_se + _TINY * np.abs(self.model.y).max())
        return np.sqrt((self.fitted * (1 - self.fitted) + _TINY) / self.model.total)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Pearson's."""
        return (self.model.y - self.fitted) / self.noise

    @property
    def pearson_chisq(self) -> float:
        return float(self.residuals @ self.residuals)

    @cached_property
    def sensitivity(self) -> np.ndarray:
        """The derivatives of the fitted values, in units of `noise`: (rows, free parameters)."""
        return self.model.predict(self.parameters)[1] / self.noise[:, None]

    @cached_property
    def influence(self) -> np.ndarray:
        """How far one unit of each row's residual moves each free parameter."""
        return np.linalg.pinv(self.sensitivity).T

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the free parameters."""
        expected = self.influence.T @ self.influence
        # The Hessian describes an optimum only inside the parameters' range.
        if self.on_edge or not np.diag(expected).all():
            return expected
        sizes = 1e-4 * np.minimum(np.sqrt(np.diag(expected)), 1 + np.abs(self.model.y).max())
        steps = np.eye(len(self.parameters))[self.model.free] * sizes[:, None]
        gradient = self.model.loss_and_gradient
        hessian = np.array(
            [gradient(self.parameters + s)[1] - gradient(self.parameters - s)[1] for s in steps]
        ) / (2 * sizes[:, None])
        try:
            root = np.linalg.inv(np.linalg.cholesky(hessian))
        except np.linalg.LinAlgError:
            return expected
        return root.T @ root * (self.residual_se**2 if self.model.total is None else 1)

    def values(self, x: ArrayLike, group: Any = None) -> np.ndarray:
        own = self.parameters[self._places(group)]
        values = self.model.curve.values(np.asarray(x, float), own, self.model.sign)
        return values if self.model.total is None else np.minimum(values, 1)

    def parameter(self, name: str, group: Any = None) -> tuple[float, float]:
        """`b`, `c`, `d` or `e`, and its standard error."""
        place = self._places(group)["becd".index(name)]
        value, gradient = self.parameters[place], np.eye(len(self.parameters))[place]
        if name in "be":
            value = math.exp(value) * (self.model.sign if name == "b" else 1)
            gradient *= value
        return float(value), self._error(gradient[self.model.free])

    def effective_dose(self, percent: float, group: Any = None) -> tuple[float, float]:
        """The dose `percent` of the way from one limit to the other, and its standard error."""
        log_dose, gradient = self.log_dose(percent, group)
        return math.exp(log_dose), math.exp(log_dose) * self._error(gradient)

    def log_dose(
        self, percent: float, group: Any = None, to_zero: bool = False
    ) -> tuple[float, np.ndarray]:
        """The log of an effective dose, and its gradient by the free parameters.

        With `to_zero`, the way leads from a falling curve's control to 0 rather than to its
        lower limit. The dose is infinite if the curve never gets that far.
        """
        places, sign = self._places(group), self.model.sign
        log_b, log_e, c, d, _ = self.parameters[places]
        if self.model.curve.hormesis:
            return self._log_dose_past_peak(places, 1 - percent / 100, to_zero)
        share = left = 1 - percent / 100 if sign > 0 else percent / 100
        share_by_limits = np.zeros(2)
        gradient = np.zeros(len(self.parameters))
        if to_zero:
            if not left * d > c:
                return math.inf, gradient[self.model.free]
            share = (left * d - c) / (d - c)
            share_by_limits = np.array([share - 1, left - share]) / (d - c)
        shape, b = SHAPES[self.model.curve.shape], sign * math.exp(log_b)
        u = shape.inverse(share)
        gradient[places[:4]] = [-u / b, 1, *(share_by_limits / (b * shape.derivative(u)))]
        return float(log_e + u / b), gradient[self.model.free]

    def _log_dose_past_peak(
        self, places: np.ndarray, left: float, to_zero: bool
    ) -> tuple[float, np.ndarray]:
        """`log_dose` by search, as a curve of hormesis has no inverse in closed form."""
        curve, own = self.model.curve, self.parameters[places]
        weights = np.array([0, 0, 0 if to_zero else 1 - left, left, 0])
        gradient = np.zeros(len(self.parameters))

        def excess(log_x: float) -> float:
            return float(curve.values(np.exp(log_x), own, 1) - weights @ own)

        low, high = own[1] - _REACH, own[1] + _REACH
        if not excess(low) > 0 > excess(high):
            return math.inf, gradient[self.model.free]
        log_dose = brentq(excess, low, high)
        by_parameters = curve.linearised(np.exp(log_dose), own, 1)[1]
        # The curve depends on x / e alone, so its slope in log x is minus that in log e.
        gradient[places] = (by_parameters - weights) / by_parameters[1]
        return log_dose, gradient[self.model.free]

    def _places(self, group: Any) -> np.ndarray:
        row = 0 if group is None else list(self.model.groups).index(group)
        return self.model.places[:, row]

    def _error(self, gradient: np.ndarray) -> float:
        return math.sqrt(gradient @ self.covariance @ gradient)


def fit_curve(
    dose: ArrayLike,
    response: ArrayLike,
    total: ArrayLike | None = None,
    curve: Curve | str = "LL.3",
    *,
    rising: bool | None = None,
    groups: ArrayLike | None = None,
) -> Fit:
    """Fit `response` out of `total` as binomial counts or, with no total, by least squares.

    The direction follows the data unless `rising` gives it. Each of `groups` has its own b and e,
    and they share c and d. Rows at dose 0 are left out where the curve's level there is fixed.
    """
    curve = find_curve(curve) if isinstance(curve, str) else curve
    x, y = np.asarray(dose, float), np.asarray(response, float)
    size = None if total is None else np.asarray(total, float)
    y = y if size is None else y / size
    if rising is None:
        rising = not curve.hormesis and np.cov(np.unique(x, return_inverse=True)[1], y)[0, 1] > 0
    keep = curve.informative(x, rising)
    labels = pd.Categorical((np.zeros(len(x)) if groups is None else np.asarray(groups))[keep])
    size = None if size is None else size[keep]
    return _optimise(Model(curve, -1 if rising else 1, x[keep], y[keep], size, labels))


def fit_event_times(start: ArrayLike, end: ArrayLike, count: ArrayLike, curve: str = "LL.3") -> Fit:
    """Fit the share germinated by a given time to one batch that was followed throughout.

    `count` germinated between `start` and `end`; those that never did have an infinite `end`.
    """
    start, end, count = (np.asarray(column, float) for column in (start, end, count))
    total, group = np.full(len(count), count.sum()), pd.Categorical(np.zeros(len(count)))
    return _optimise(Model(find_curve(curve), -1, end, count / total, total, group, start))


def _optimise(model: Model) -> Fit:
    parameters, bounds = _starting_point(model)
    free = model.free
    # Limits are searched, and the loss is measured, in units that suit any size of response.
    height = float(np.abs(model.y).max() or 1) if model.total is None else 1.0
    scale = np.r_[np.ones(len(free) - 3), [height] * 3][free]
    unit = height**2 if model.total is None else float(model.total.sum())

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        parameters[free] = scaled * scale
        loss, gradient = model.loss_and_gradient(parameters)
        return loss / unit, gradient * scale / unit

    box = bounds[free] / scale[:, None]
    options = dict(ftol=1e-14, gtol=1e-9, maxiter=100, maxls=40)
    start = parameters[free] / scale
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=box, options=options).x
    parameters[free] = best * scale
    return Fit(model, parameters, bool((np.abs(best[:, None] - box) < 1e-7).any()))


def _starting_point(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The best of a grid of slopes and midpoints, and each parameter's range: (parameters, 2)."""
    x, y, curve, count = model.x, model.y, model.curve, len(model.groups.categories)
    if model.start is not None:
        order = np.argsort(x)[: np.isfinite(x).sum()]
        x, y = x[order], np.cumsum(y[order])
    doses, which = np.unique(x, return_inverse=True)
    means = np.bincount(which, y) / np.bincount(which)
    limits = (0.0, 1.0) if model.total is not None else (0.0 if y.min() >= 0 else -np.inf, np.inf)
    means = means if model.total is None else np.clip(means, 0.001, 0.999)
    c = means.min() if curve.c is None else curve.c
    d = (means[0] if curve.hormesis else means.max()) if curve.d is None else curve.d
    # Hormesis turns down again only if the slope is over 1.
    slopes = (1.01, _SLOPES[1]) if curve.hormesis else _SLOPES
    low, high = np.log(doses[doses > 0][[0, -1]])
    span = max(high - low, 0.1)
    log_b, log_e = np.meshgrid(
        np.log(np.clip(2.0 ** np.arange(-1, 6) / span, *slopes)),
        np.linspace(low - span / 2, high + span / 2, 21),
    )
    grid = np.stack(np.broadcast_arrays(log_b.ravel(), log_e.ravel(), c, d, 0.0))
    if curve.hormesis:  # linear in h
        plain, by_parameters = curve.linearised(x, grid[..., None], model.sign)
        bump = by_parameters[4]
        grid[4] = ((bump * (y - plain)).sum(1) / ((bump**2).sum(1) + _TINY)).clip(0)
    values = curve.values(x, grid[..., None], model.sign)
    misfit = (values - y) ** 2 + (model.total is not None) * (values > 1)
    group = model.groups.codes[: len(x)]
    best = [misfit[:, group == number].sum(1).argmin() for number in range(count)]
    bounds = [np.log(slopes)] * count + [(low - _REACH, high + _REACH)] * count
    bounds += [limits, limits, (0, np.inf)]
    return np.r_[grid[0, best], grid[1, best], c, d, grid[4, best[0]]], np.array(bounds)
