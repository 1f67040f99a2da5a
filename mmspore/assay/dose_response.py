"""From a table of replicates to curves, EC50 ratios and T50s."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore.errors import UserError
from mmspore.io.tables.cells import folded

from .controls import is_control, match_controls
from .curves import find_curve
from .effects import OK, Effect, FittedSeries, Series, fit_series
from .intervals import BETWEEN_REPLICATES, COUNTING_ERROR, quantile

# Beyond this many isolates or compounds, each is compared with the first instead of with all.
ALL_PAIRS_UP_TO = 10

_CURVE_COLUMNS = [
    *("response", "curve", "ec50", "ec50_se", "ec50_lower", "ec50_upper"),
    *("ec90", "ec90_lower", "ec90_upper", "unit", "slope", "dispersion", "status", "ec90_status"),
    *("interval", "flags", "direction", "lower_limit", "upper_limit"),
]
_T50_COLUMNS = [
    *("curve", "t50", "t50_se", "t50_lower", "t50_upper", "final_rate", "slope", "dispersion"),
    *("status", "interval", "flags"),
]
_RATIO_COLUMNS = [
    *("response", "compared", "numerator", "denominator"),
    *("ratio", "ratio_lower", "ratio_upper", "status", "interval"),
]


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """The result tables, any of which may be empty, and the fits behind their rows."""

    curves: pd.DataFrame
    ratios: pd.DataFrame
    t50: pd.DataFrame
    fits: tuple[FittedSeries, ...]
    time_courses: tuple[FittedSeries, ...]


def fit_dose_response(
    table: pd.DataFrame,
    curve: str = "LL.3",
    *,
    response: str | None = None,
    by: Sequence[str] = (),
    control: str | None = None,
    reference: str | None = None,
    overdispersion: bool = True,
) -> DoseResponse:
    """Fit a curve for each isolate, compound, time and value of the columns `by`.

    `table` has a row per replicate. Counts (`germinated` out of `total` or `spores`) are fitted
    as binomial. A column of measurements, named by `response` or itself called `response`, is
    fitted by least squares. `control` chooses among several controls, and `reference` is the
    isolate or compound that the others' EC50s are divided by.
    """
    form = find_curve(curve)
    by = [column for column in by if column not in ("dose", "unit")]
    if taken := set(by) & {*_CURVE_COLUMNS, *_T50_COLUMNS, *_RATIO_COLUMNS}:
        raise UserError(f"The results have a column '{min(taken)}' of their own. Rename yours.")
    table = table.reset_index(drop=True)
    if response is None and "germinated" not in table:
        response = "response"
    measures = _Measures(table, response)
    names = [
        column
        for column in dict.fromkeys(["experiment", "isolate", "compound", *by])
        if column in table
    ]
    dose_keys = [column for column in dict.fromkeys([*names, "time"]) if column in table]
    time_keys = [c for c in dict.fromkeys([*names, "dose", "unit", "control_name"]) if c in table]
    time_keys = [column for column in time_keys if column != "time"]

    series = []
    if "dose" in table:
        controls = match_controls(table, by, control)
        for group, rows in _groups(table[~is_control(table)], dose_keys):
            series.append(measures.series(group, "dose", np.r_[controls[rows[0]], rows]))
    if "time" in table and response is None:
        courses = (measures.series(g, "time", rows) for g, rows in _groups(table, time_keys))
        series += [course for course in courses if len(set(course.x) - {0}) >= 3]
    progress = tqdm(series, "Fitting", unit="curve", delay=3, leave=False)
    fitted = [fit_series(one, form, overdispersion) for one in progress]
    fits = tuple(one for one in fitted if one.series.axis == "dose")
    time_courses = tuple(one for one in fitted if one.series.axis == "time")
    return DoseResponse(
        pd.DataFrame(map(_row, fits), columns=[*dose_keys, *_CURVE_COLUMNS]),
        pd.DataFrame(_ratios(fits, reference), columns=[*dose_keys, *_RATIO_COLUMNS]),
        pd.DataFrame(map(_row, time_courses), columns=[*time_keys, *_T50_COLUMNS]),
        fits,
        time_courses,
    )


class _Measures:
    """A table's columns as arrays, from which series are cut."""

    def __init__(self, table: pd.DataFrame, response: str | None) -> None:
        self.name, self.total = response or "rate", None
        if response is None:
            self.total = table["total" if "total" in table else "spores"].astype(float).to_numpy()
            self.total = np.where(self.total > 0, self.total, np.nan)
        self.y = table[response or "germinated"].astype(float).to_numpy()
        self.y = self.y if self.total is None else self.y / self.total
        self.axes = {
            axis: table[axis].to_numpy(float) for axis in ("dose", "time") if axis in table
        }
        self.replicates = pd.factorize(table["replicate"])[0] if "replicate" in table else None
        units = table["unit"].dropna() if "unit" in table else []
        self.unit = next(filter(None, units), "")

    def series(self, group: dict[str, Any], axis: str, rows: np.ndarray) -> Series:
        rows = rows[np.isfinite(self.y[rows])]
        total, replicates = (None if a is None else a[rows] for a in (self.total, self.replicates))
        unit, x = self.unit if axis == "dose" else "", self.axes[axis][rows]
        return Series(group, axis, unit, self.name, x, self.y[rows], total, replicates, rows)


def _groups(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    for values, rows in table.groupby(keys, sort=False, dropna=False) if keys else [((), table)]:
        if len(rows):
            yield dict(zip(keys, values, strict=True)), rows.index.to_numpy()


def _row(fitted: FittedSeries) -> dict[str, Any]:
    series, fit = fitted.series, fitted.fit
    row: dict[str, Any] = dict(
        response=series.response,
        curve=fitted.curve.name,
        unit=series.unit,
        status=fitted.effects[50].status,
        ec90_status=fitted.effects[90].status,
        interval=fitted.basis if fitted.effects[50].error else "",
        flags=";".join(fitted.flags),
    )
    for percent, effect in fitted.effects.items():
        name = f"{'ec' if series.axis == 'dose' else 't'}{percent}"
        figures = [effect.value, effect.se, *effect.limits]
        row |= zip([name, f"{name}_se", f"{name}_lower", f"{name}_upper"], figures, strict=True)
    if fit:
        counts = series.total is not None
        lower, upper = fit.parameters[2:] * (100 if counts else 1)
        row |= dict(
            slope=math.exp(fit.parameters[0]) * fit.model.sign if fitted.has_slope else math.nan,
            dispersion=fit.pearson_chisq / fit.df if counts and fit.df > 0 else math.nan,
            direction="falling" if fit.model.sign > 0 else "rising",
            lower_limit=lower,
            upper_limit=upper,
            final_rate=upper,
        )
    return row | dict(series.group)


def _ratios(fits: Sequence[FittedSeries], reference: str | None) -> list[dict[str, Any]]:
    """Ratios between curves that differ only in the isolate, or only in the compound."""
    rows, reference_found = [], False
    for compared in ("isolate", "compound"):
        families = defaultdict(list)
        for one in fits:
            if compared in one.series.group:
                others = {k: v for k, v in one.series.group.items() if k != compared}
                families[tuple(others.items())].append(one)
        for others_items, family in families.items():
            names = [folded(str(one.series.group[compared])) for one in family]
            if reference and folded(reference) in names:
                base, reference_found = family[names.index(folded(reference))], True
                pairs = [(base, one) for one in family if one is not base]
            elif len(family) > ALL_PAIRS_UP_TO:
                base = next((one for one in family if one.effects[50].error), family[0])
                pairs = [(base, one) for one in family if one is not base]
            else:
                pairs = list(combinations(family, 2))
            rows += [dict(others_items) | _ratio(top, bottom, compared) for bottom, top in pairs]
    if reference and not reference_found:
        raise UserError(f"The reference '{reference}' is not an isolate or compound with a curve.")
    return rows


def _ratio(top: FittedSeries, bottom: FittedSeries, compared: str) -> dict[str, Any]:
    row = dict(
        response=top.series.response,
        compared=compared,
        numerator=top.series.group[compared],
        denominator=bottom.series.group[compared],
    )
    a, b = top.effects[50], bottom.effects[50]
    if not (a.error and b.error):
        return row | dict(status=_ratio_bound(a, b))
    _, in_top, in_bottom = np.intersect1d(top.fitted_rows, bottom.fitted_rows, return_indices=True)
    correlation = a.error.parts[in_top] @ b.error.parts[in_bottom]
    variances = np.array([a.error.se, b.error.se]) ** 2 + np.finfo(float).eps
    se = math.sqrt(max(variances.sum() - 2 * correlation * a.error.se * b.error.se, 0))
    per_df = (variances**2 / [a.error.df, b.error.df]).sum() / variances.sum() ** 2  # Welch
    ratio, factor = a.value / b.value, math.exp(quantile(1 / per_df if per_df else math.inf) * se)
    return row | dict(
        ratio=ratio,
        ratio_lower=ratio / factor,
        ratio_upper=ratio * factor,
        status=OK,
        interval=COUNTING_ERROR
        if COUNTING_ERROR in (top.basis, bottom.basis)
        else BETWEEN_REPLICATES,
    )


def _ratio_bound(top: Effect, bottom: Effect) -> str:
    low, high = top.above / bottom.below, top.below / bottom.above if bottom.above else math.inf
    if low > 0:
        return f"between {low:.3g} and {high:.3g}" if high < math.inf else f"> {low:.3g}"
    return f"< {high:.3g}" if high < math.inf else "not determined"
