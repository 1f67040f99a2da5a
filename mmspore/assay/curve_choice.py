"""Which curve the data call for: three parameters, a lower plateau, hormesis, or both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy.special import chdtrc, fdtrc

from .curves import Curve, find_curve
from .effects import FittedSeries, find_effects, try_fit
from .fitting import Fit
from .series import Series

# The evidence needed. Hormesis needs more, as replicates scatter most where it would show.
PLATEAU_P_VALUE, HORMESIS_P_VALUE = 0.05, 0.01


def fit_experiments(
    runs: Sequence[Series], forced: Curve | None, overdispersion: bool = True
) -> list[FittedSeries]:
    """Fit each experiment on its own, in one kind of curve, so that their figures compare."""
    curve = forced or find_curve("LL.3")
    fits = [try_fit(series, curve) for series in runs]
    curves, reasons = [curve] * len(runs), ["asked for" if forced else "the default"] * len(runs)
    # Four doses, the control among them, are the fewest that can show more than three parameters.
    tested = {
        place: fit
        for place, (series, fit) in enumerate(zip(runs, fits, strict=True))
        if not forced and isinstance(fit, Fit) and not series.rising and len(series.means) >= 4
    }
    if tested:
        chosen, reason = _choose([runs[place] for place in tested], list(tested.values()))
        for place, fit in zip(tested, chosen, strict=True):
            fits[place], curves[place], reasons[place] = fit, fit.model.curve, reason
    return [
        replace(find_effects(series, curve, fit, overdispersion), reason=reason)
        for series, curve, fit, reason in zip(runs, curves, fits, reasons, strict=True)
    ]


def _choose(runs: list[Series], fits: list[Fit]) -> tuple[list[Fit], str]:
    """Add the better supported feature first, and then the other if it is still needed."""
    features: dict[str, tuple[dict[str, Any], float]] = {}
    features["the response levels off above 0"] = (dict(c=None), PLATEAU_P_VALUE)
    if any(_is_stimulated(series) for series in runs):
        features["low doses stimulate"] = (dict(hormesis=True), HORMESIS_P_VALUE)
    reasons = []
    while features:
        supported = []
        for reason, (change, needed) in features.items():
            curve = replace(fits[0].model.curve, **change)
            richer = [fit for series in runs if isinstance(fit := try_fit(series, curve), Fit)]
            # Readings less their blank can end below 0, which is no plateau.
            sound = len(richer) == len(runs) and sum(fit.parameters[2] for fit in richer) >= 0
            if sound and (p := _p_value(fits, richer)) < needed:
                supported.append((p, reason, richer))
        if not supported:
            break
        p, reason, fits = min(supported, key=lambda each: each[0])
        reasons.append(f"{reason} (p {'< 0.001' if p < 0.001 else f'= {p:.2g}'})")
        del features[reason]
    return fits, "; ".join(reasons) or "no evidence of a plateau or of hormesis"


def _is_stimulated(series: Series) -> bool:
    """Hormesis needs a control, a dose above it, and more doses than parameters."""
    return len(series.means) > 4 and max(series.means.values()) > series.means.get(0, float("inf"))


def _p_value(simpler: list[Fit], richer: list[Fit]) -> float:
    """The F test of one more parameter for each experiment, as drc's `anova` makes it."""
    gain = 2 * max(sum(fit.loss for fit in simpler) - sum(fit.loss for fit in richer), 0)
    added, df = len(richer), sum(fit.df for fit in richer)
    if richer[0].model.total is None:
        scatter = sum(fit.noise[0] ** 2 * fit.df for fit in richer) / df
    else:
        scatter = sum(fit.pearson_chisq for fit in richer) / df if df else 0
        if scatter <= 1:  # counts cannot truly scatter less than counting makes them
            return float(chdtrc(added, gain))
    return float(fdtrc(added, df, gain / added / scatter))
