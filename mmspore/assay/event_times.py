"""T50 from the times at which followed spores germinated.

Counts of the same spores at successive times are not independent, so no curve is fitted to those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .controls import FEW_SPORES
from .curves import find_curve
from .dose_response import DoseResponse, tabulate_courses
from .effects import OK, Effect, FittedSeries, bounded, rounded
from .fitting import Fit, fit_event_times
from .grouping import Grouping, group_numbers
from .growth import by_replicate
from .histories import Histories
from .intervals import BETWEEN_REPLICATES, COUNTING_ERROR
from .scatter import Error
from .series import Series

_CURVE = "LL.3"
_FEWEST_EVENTS = 5


def fit_time_courses(
    grouping: Grouping, histories: Mapping[str, Histories], unit: str
) -> DoseResponse:
    """A T50 for each treatment. `histories` are by the image that stands for each in the sheet."""
    courses = []
    for _, rows in grouping.sheet.groupby(group_numbers(grouping.sheet, grouping.treatment)):
        replicates = by_replicate(replace(grouping, sheet=rows), histories)
        group = {column: rows[column].iloc[0] for column in grouping.treatment}
        courses.append(fit_time_course(replicates, group, unit))
    return tabulate_courses(courses)


def fit_time_course(
    replicates: Sequence[Sequence[Histories]], group: Mapping[str, Any], unit: str
) -> FittedSeries:
    """One treatment, from the series of each of its replicates."""
    series, curve = _rates(replicates, group, unit), find_curve(_CURVE)
    spans = [np.concatenate([_spans(one) for one in each]) for each in replicates]
    spans = [each for each in spans if len(each)]
    pooled = np.concatenate([np.empty((0, 2)), *spans])
    events = pooled[np.isfinite(pooled[:, 1])]
    if len(events) < _FEWEST_EVENTS:
        cause = f"only {len(events)} spores germinated" if len(events) else "no germination"
        unfitted = Effect(f"not fitted: {cause}", fitted=False)
        return FittedSeries(series, curve, dict.fromkeys((50, 90), unfitted))
    # With one time that parts them all, or none, any steep enough curve fits.
    if events[:, 0].max() <= events[:, 1].min():
        step = bounded(float(np.median(events[:, 0])), float(np.median(events[:, 1])), unit)
        return FittedSeries(series, curve, dict.fromkeys((50, 90), step))
    fit, last = _fit(pooled), float(series.x.max())
    others = [np.concatenate(spans[:n] + spans[n + 1 :]) for n in range(len(spans)) if spans[1:]]
    refits = [_fit(rest) for rest in others if np.isfinite(rest[:, 1]).any()]
    effects = {percent: _effect(fit, refits, percent, series) for percent in (50, 90)}
    flags = {
        "few_spores": min(map(len, spans)) < FEW_SPORES,
        "no_plateau": fit.log_dose(80)[0] > math.log(last),
    }
    basis = BETWEEN_REPLICATES if len(refits) > 1 else COUNTING_ERROR
    return FittedSeries(series, curve, effects, fit, True, basis, [f for f in flags if flags[f]])


def _spans(histories: Histories) -> np.ndarray:
    """Spores that had germinated by time 0 go with those of the first interval."""
    spans = histories.intervals[histories.counted]
    spans[spans[:, 1] == 0, 1] = histories.times[1]
    return spans


def _fit(spans: np.ndarray) -> Fit:
    distinct, counts = np.unique(spans, axis=0, return_counts=True)
    return fit_event_times(distinct[:, 0], distinct[:, 1], counts, _CURVE)


def _effect(fit: Fit, refits: Sequence[Fit], percent: int, series: Series) -> Effect:
    """Its error is that of counting or, if wider, that of leaving out each replicate in turn."""
    log_value, gradient = fit.log_dose(percent)
    errors = [Error(math.sqrt(max(gradient @ fit.covariance @ gradient, 0)), math.inf)]
    if (df := len(refits) - 1) > 0:
        spread = np.var([refit.log_dose(percent)[0] for refit in refits])
        errors.append(Error(math.sqrt(df * spread), df))
    value, times = math.exp(min(log_value, 500)), series.x[series.x > 0]
    effect = Effect(OK, value, value, max(errors, key=lambda error: error.margin))
    if value < times.min():
        return bounded(0, float(times.min()), series.unit)
    if not (value * math.exp(min(errors[0].margin, 500)) <= times.max()):
        return Effect(f"not determined: still rising at {rounded(times.max())} {series.unit}")
    return effect


def _rates(
    replicates: Sequence[Sequence[Histories]], group: Mapping[str, Any], unit: str
) -> Series:
    """Each series' rate at each of its times, to be drawn."""
    rows = [
        (time, *one.counts(frame), number)
        for number, each in enumerate(replicates)
        for one in each
        for frame, time in enumerate(one.times)
    ]
    times, totals, germinated, numbers = np.array(rows, float).T
    shares = germinated / np.where(totals > 0, totals, np.nan)
    return Series(group, "time", unit, "rate", times, shares, totals, numbers, np.arange(len(rows)))
