"""EC50, EC90 and T50 of one series of doses or times: a figure, a bound, or why there is none."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from .controls import FEW_SPORES, WEAK_CONTROL
from .curves import Curve
from .fitting import Fit, fit_curve
from .intervals import BETWEEN_REPLICATES, COUNTING_ERROR
from .scatter import Error, Scatter
from .series import Series, group_title

OK = "ok"
# A fit is poor if it misses the doses' means beyond chance, and one by this share of the highest.
_POOR_P_VALUE, _POOR_MISS = 0.01, 0.1
# Gains in deviance: that over a step which fixes a slope, and that over a level line (χ², 95%).
_OVER_STEP, _OVER_LEVEL = 0.05, 3.84


@dataclass(frozen=True, eq=False)
class Effect:
    """An effective dose or time. It has a value and an error only if `status` is "ok"."""

    status: str
    # What is known of it: equal for a figure, 0 or infinite on an open side.
    above: float = 0.0
    below: float = math.inf
    # On the log scale.
    error: Error | None = None
    # False where there was no curve to read it from, so that it says nothing at all.
    fitted: bool = True

    @property
    def value(self) -> float:
        return self.above if self.error else math.nan

    @property
    def se(self) -> float:
        return self.value * self.error.se if self.error else math.nan

    @property
    def limits(self) -> tuple[float, float]:
        factor = math.exp(min(self.error.margin, 500)) if self.error else math.nan
        return self.value / factor, self.value * factor

    def words(self, series: Series, basis: str) -> str:
        """Such as `EC50 1.5 ppm (95% interval 1.2 to 1.9)`."""
        name = "EC50" if series.axis == "dose" else "T50"
        if not self.error:
            return f"{name} {self.status}"
        value, lower, upper = map(rounded, (self.value, *self.limits))
        note = "" if basis == BETWEEN_REPLICATES else f", {basis}"
        figure = f"{name} {value} {series.unit}".rstrip()
        return f"{figure} (95% interval {lower} to {upper}{note})"


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def bounded(above: float, below: float, unit: str = "") -> Effect:
    """An effect of which only these bounds are known."""
    if above > 0 and below < math.inf:
        text = f"between {rounded(above)} and {rounded(below)} {unit}"
    elif above > 0 or below < math.inf:
        text = f"> {rounded(above)} {unit}" if above > 0 else f"< {rounded(below)} {unit}"
    else:
        text = "not determined"
    return Effect(text.rstrip(), above, below)


@dataclass(frozen=True, eq=False)
class FittedSeries:
    series: Series
    curve: Curve
    # By percent: 50 and 90.
    effects: Mapping[int, Effect]
    fit: Fit | None = None
    has_slope: bool = False
    # Which error the intervals allow for.
    basis: str = ""
    flags: list[str] = field(default_factory=list)
    # Why this curve was taken.
    reason: str = ""

    @property
    def fitted_rows(self) -> np.ndarray:
        rising = self.fit is not None and self.fit.model.sign < 0
        return self.series.rows[self.curve.informative(self.series.x, rising)]

    @property
    def title(self) -> str:
        return group_title(self.series.group)

    @property
    def summary(self) -> str:
        return self.effects[50].words(self.series, self.basis)


def try_fit(series: Series, curve: Curve) -> Fit | str:
    """The fit of `curve` in the form that suits the response, or why there can be none."""
    curve, rising = _suited(curve, series), series.rising
    if cause := _obstacle(series, curve, curve.informative(series.x, rising), rising):
        return cause
    response = series.y if series.total is None else series.y * series.total
    return fit_curve(series.x, response, series.total, curve, rising=rising)


def find_effects(
    series: Series, curve: Curve, fit: Fit | str, overdispersion: bool = True
) -> FittedSeries:
    """Read the effective doses, their errors and the flags from what `try_fit` gave."""
    curve, rising, replicated = _suited(curve, series), series.rising, series.replicated
    if isinstance(fit, str):
        return _unfitted(series, curve, fit)
    used = curve.informative(series.x, rising)
    replicates = None if series.replicates is None else series.replicates[used]
    # With one replicate, only a clear misfit is evidence of more than counting error.
    misfit = fit.df > 0 and chdtrc(fit.df, fit.pearson_chisq) < 0.05
    scatter = Scatter(fit, replicates, overdispersion and (replicated or misfit))

    uncontrolled = series.axis == "dose" and series.x.min() > 0 and curve.size > 2
    level = np.full(len(fit.fitted), series.mean(used))
    if uncontrolled and _gain(fit, level) < _OVER_LEVEL * scatter.inflation.mean():
        return _unfitted(series, curve, "no control, and no change with dose")
    has_slope = _gain(fit, _steps(fit)) > _OVER_STEP
    effects = {percent: _effect(series, scatter, percent, has_slope) for percent in (50, 90)}
    basis = BETWEEN_REPLICATES if replicated and overdispersion else COUNTING_ERROR
    (lower, upper), control = effects[50].limits, series.x == 0
    flags = {
        "rising": rising and series.axis == "dose",
        "no_control": uncontrolled,
        "weak_control": series.total is not None
        and not rising
        and control.any()
        and 100 * series.mean(control) < WEAK_CONTROL,
        "few_spores": series.total is not None and series.total.min() < FEW_SPORES,
        "control_off_curve": not used.all() and abs(series.mean(~used) - fit.values(0)) > 0.05,
        "poor_fit": replicated and _fits_poorly(series, fit),
        "widened_for_misfit": not replicated and any(kind.max() > 1 for kind, _ in scatter.kinds),
        "replicates_shifted": scatter.shifted is not None,
        "no_plateau": rising and curve.d is None and fit.log_dose(80)[0] > math.log(series.x.max()),
        "interval_past_range": lower < series.x[~control].min() or upper > series.x.max(),
    }
    raised = [flag for flag, holds in flags.items() if holds]
    return FittedSeries(series, curve, effects, fit, has_slope, basis, raised)


def _unfitted(series: Series, curve: Curve, cause: str) -> FittedSeries:
    effect = Effect(f"not fitted: {cause}", fitted=False)
    return FittedSeries(series, curve, dict.fromkeys((50, 90), effect))


def _suited(curve: Curve, series: Series) -> Curve:
    rising = series.rising
    curve = replace(curve, hormesis=curve.hormesis and not rising)
    if series.axis == "time":
        return replace(curve, c=0.0, d=None)
    if series.total is None:  # lengths have no natural ceiling
        return replace(curve, c=None if rising else curve.c, d=None)
    # Three parameters always include the control. A rising count then ends at 100% (Abbott).
    return replace(curve, c=None, d=1.0) if rising and curve.size == 3 else curve


def _obstacle(series: Series, curve: Curve, used: np.ndarray, rising: bool) -> str:
    if not len(series.x):
        return "nothing was measured"
    if series.total is not None and not series.y.any():
        return "no germination"
    if not rising and series.mean(series.x == series.x.min()) <= 0:
        return "no response in the control" if series.x.min() == 0 else "no control"
    levels = len(np.unique(series.x[used]))
    if levels < curve.size:
        return f"{curve.name} needs {curve.size} {series.axis}s, and there are {levels}"
    if series.total is None and used.sum() <= curve.size:
        return f"{curve.name} needs more than {curve.size} measurements"
    return ""


def _gain(fit: Fit, means: np.ndarray) -> float:
    """How much deviance the fit saves over the best of other fitted values."""
    variance = fit.noise[0] ** 2 if fit.model.total is None else 1
    return 2 * (float(np.min(fit.model.loss(means))) - fit.loss) / variance


def _fits_poorly(series: Series, fit: Fit) -> bool:
    """The lack-of-fit F test: the curve against each dose's own mean."""
    means = np.array([series.means[level] for level in fit.model.x])
    within = len(means) - len(set(fit.model.x))
    between = fit.df - within
    if min(within, between) < 1 or np.abs(means - fit.fitted).max() < _POOR_MISS * means.max():
        return False
    scatter = (((fit.model.y - means) / fit.noise) ** 2).sum() / within
    scatter = max(scatter, 1e-9 if series.total is None else 1)
    return fdtrc(between, within, -_gain(fit, means) / between / scatter) < _POOR_P_VALUE


def _steps(fit: Fit) -> np.ndarray:
    """Fitted values of infinitely steep curves, one through each dose: (doses, rows)."""
    model, curve = fit.model, fit.model.curve
    weights = np.ones(len(model.x)) if model.total is None else model.total
    first, last = (curve.d, curve.c) if model.sign > 0 else (curve.c, curve.d)
    doses = np.unique(model.x[model.x > 0])
    # Fewer steps than doses are enough, since only those near the fitted midpoint can compete.
    doses = doses[np.argsort(np.abs(np.log(doses) - fit.parameters[1]))[:4], None]
    sides = [(model.x < doses, first), (model.x == doses, None), (model.x > doses, last)]
    levels = []
    for side, fixed in sides:
        size = side @ weights
        mean = side @ (weights * model.y) / np.where(size, size, np.nan)
        levels.append(mean if fixed is None else np.full(len(doses), fixed))
    before, at, after = levels
    before, after = (np.where(np.isnan(level), at, level) for level in (before, after))
    at = np.clip(at, np.minimum(before, after), np.maximum(before, after))
    return np.select([side for side, _ in sides], [v[:, None] for v in (before, at, after)])


def _effect(series: Series, scatter: Scatter, percent: int, has_slope: bool) -> Effect:
    fit, tested = scatter.fit, np.unique(series.x[series.x > 0])
    log_value, gradient = fit.log_dose(percent, to_zero=fit.model.sign > 0)
    unit = f" {series.unit}".rstrip()
    first, last = (
        ("lowest dose", "top dose") if series.axis == "dose" else ("first time", "last time")
    )
    # However the curve runs, some dose must be seen to have the effect.
    level = (1 - percent / 100) * series.means.get(0, fit.values(0))
    unseen = fit.model.sign > 0 and min(series.means[dose] for dose in tested) > level
    if unseen or not log_value <= math.log(tested[-1]):
        return Effect(f"> {last} ({tested[-1]:g}{unit})", above=tested[-1])
    if log_value < math.log(tested[0]):
        return Effect(f"< {first} ({tested[0]:g}{unit})", below=tested[0])
    value = math.exp(log_value)
    effect = Effect(OK, value, value, scatter.error(gradient)) if has_slope else Effect("")
    lower, upper = effect.limits
    # The last point alone cannot show where a rise ends, and so where its middle is.
    open_ended = fit.model.sign < 0 and fit.model.curve.d is None
    if open_ended and value > tested[-2] and not upper <= tested[-1]:
        return Effect(f"> {tested[-2]:g}{unit}: still rising at the {last}", above=tested[-2])
    if not has_slope:
        place = min(int(np.searchsorted(tested, value, side="right")), len(tested) - 1)
        low, high = tested[place - 1], tested[place]
        return Effect(f"between {low:g} and {high:g}{unit}", low, high)
    if lower < tested[0] and upper > tested[-1]:
        return Effect(f"not determined: the interval spans all tested {series.axis}s")
    return effect
