"""From a table of replicates to curves, EC50 ratios and T50s."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore.errors import UserError

from .controls import is_control, match_controls, name_control
from .curve_choice import fit_experiments
from .curves import AUTO, forced_curve
from .effects import FittedSeries
from .experiments import Repeats
from .ratios import ratio_rows
from .series import ALL, Series

_CURVE_COLUMNS = [
    *("response", "curve", "ec50", "ec50_se", "ec50_lower", "ec50_upper"),
    *("ec90", "ec90_lower", "ec90_upper", "unit", "slope", "dispersion", "status", "ec90_status"),
    *("interval", "flags", "direction", "lower_limit", "upper_limit", "curve_reason", "control"),
]
_T50_COLUMNS = [
    *("curve", "t50", "t50_se", "t50_lower", "t50_upper", "final_rate", "slope", "dispersion"),
    *("status", "interval", "flags"),
]
_RATIO_COLUMNS = [
    *("response", "compared", "numerator", "denominator"),
    *("ratio", "ratio_lower", "ratio_upper", "status", "interval", "flags"),
]
_EXPERIMENT_COLUMNS = ["experiments", "disagreement_p"]


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """The result tables, any of which may be empty, and the fits behind their rows."""

    curves: pd.DataFrame
    ratios: pd.DataFrame
    t50: pd.DataFrame
    by_dose: tuple[Repeats, ...]
    by_time: tuple[Repeats, ...]

    @property
    def fits(self) -> tuple[FittedSeries, ...]:
        """One for each row of `curves`."""
        return tuple(result for repeats in self.by_dose for result in repeats.results)

    @property
    def time_courses(self) -> tuple[FittedSeries, ...]:
        """One for each row of `t50`."""
        return tuple(result for repeats in self.by_time for result in repeats.results)


def fit_dose_response(
    table: pd.DataFrame,
    curve: str = AUTO,
    *,
    response: str | None = None,
    by: Sequence[str] = (),
    control: str | None = None,
    reference: str | None = None,
    overdispersion: bool = True,
) -> DoseResponse:
    """Fit a curve for each experiment, isolate, compound, time and value of the columns `by`.

    `table` has a row per replicate. Counts (`germinated` out of `total` or `spores`) are fitted
    as binomial. A column of measurements, named by `response` or itself called `response`, is
    fitted by least squares. `control` chooses among several controls, and `reference` is the
    isolate or compound that the others' EC50s are divided by.
    """
    forced = forced_curve(curve)
    by = [column for column in by if column not in ("dose", "unit")]
    if taken := set(by) & {*_CURVE_COLUMNS, *_T50_COLUMNS, *_RATIO_COLUMNS, *_EXPERIMENT_COLUMNS}:
        raise UserError(f"The results have a column '{min(taken)}' of their own. Rename yours.")
    if "experiment" in table and (table["experiment"] == ALL).any():
        raise UserError(f"An experiment is called '{ALL}', as the combined result is. Rename it.")
    table = table.reset_index(drop=True)
    if response is None and "germinated" not in table:
        response = "response"
    measures = _Measures(table, response)

    def present(*columns: str) -> list[str]:
        return [column for column in dict.fromkeys(columns) if column in table]

    names = present("experiment", "isolate", "compound", *by)
    dose_keys = present(*names, "time", "time_unit")
    time_keys = [c for c in present(*names, "dose", "unit", "control_name") if c != "time"]

    series = []
    if "dose" in table:
        controls = match_controls(table, by, control)
        for group, rows in _groups(table[~is_control(table)], dose_keys):
            own = controls[rows[0]]
            name = name_control(table.loc[own])
            series.append(measures.series(group, "dose", np.r_[own, rows], name))
    if "time" in table and response is None:
        courses = (measures.series(g, "time", rows) for g, rows in _groups(table, time_keys))
        series += [course for course in courses if len(set(course.x) - {0}) >= 3]
    fitted: dict[str, list[Repeats]] = {"dose": [], "time": []}
    for runs in tqdm(_repeated(series), "Fitting", unit="curve", delay=3, leave=False):
        fitted[runs[0].axis].append(Repeats(tuple(fit_experiments(runs, forced, overdispersion))))
    extra = _EXPERIMENT_COLUMNS if "experiment" in table else []
    ratios = ratio_rows(fitted["dose"], reference)
    t50_columns = [*time_keys, *_T50_COLUMNS, *present("time_unit"), *extra]
    return DoseResponse(
        pd.DataFrame(_rows(fitted["dose"]), columns=[*dose_keys, *_CURVE_COLUMNS, *extra]),
        pd.DataFrame(ratios, columns=[*dose_keys, *_RATIO_COLUMNS, *extra]),
        pd.DataFrame(_rows(fitted["time"]), columns=t50_columns),
        tuple(fitted["dose"]),
        tuple(fitted["time"]),
    )


def tabulate_courses(courses: Sequence[FittedSeries]) -> DoseResponse:
    """The T50s of time courses that were fitted in another way, with experiments combined."""
    fits = {course.series: course for course in courses}
    by_time = tuple(Repeats(tuple(fits[one] for one in runs)) for runs in _repeated(list(fits)))
    keys = list(courses[0].series.group)
    extra = _EXPERIMENT_COLUMNS if "experiment" in keys else []
    t50 = pd.DataFrame(_rows(by_time), columns=[*keys, *_T50_COLUMNS, "time_unit", *extra])
    return DoseResponse(pd.DataFrame(), pd.DataFrame(), t50.assign(dispersion=np.nan), (), by_time)


def _repeated(series: Sequence[Series]) -> list[list[Series]]:
    """Those that differ only in their experiment, together."""
    repeated = defaultdict(list)
    for one in series:
        repeated[one.axis, *(v for k, v in one.group.items() if k != "experiment")].append(one)
    return list(repeated.values())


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
        self.units = {
            axis: table[column].fillna("").to_numpy()
            for axis, column in (("dose", "unit"), ("time", "time_unit"))
            if column in table
        }

    def series(
        self, group: dict[str, Any], axis: str, rows: np.ndarray, control: str = ""
    ) -> Series:
        # The last row is a treated one. A shared control may bear another compound's unit.
        unit = self.units[axis][rows[-1]] if axis in self.units else ""
        rows = rows[np.isfinite(self.y[rows])]
        total, replicates = (None if a is None else a[rows] for a in (self.total, self.replicates))
        x, y = self.axes[axis][rows], self.y[rows]
        return Series(group, axis, unit, self.name, x, y, total, replicates, rows, control)


def _groups(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    for values, rows in table.groupby(keys, sort=False, dropna=False) if keys else [((), table)]:
        if len(rows):
            yield dict(zip(keys, values, strict=True)), rows.index.to_numpy()


def _rows(curves: Sequence[Repeats]) -> Iterator[dict[str, Any]]:
    for repeats in curves:
        yield from (_row(run) | dict(experiments=1) for run in repeats.runs)
        if len(repeats.runs) > 1:
            together = repeats.combined[50]
            figures = dict(experiments=together.count, disagreement_p=together.p_value)
            yield _row(repeats.overall) | figures


def _row(fitted: FittedSeries) -> dict[str, Any]:
    series, fit = fitted.series, fitted.fit
    row: dict[str, Any] = dict(
        response=series.response,
        curve=fitted.curve.name,
        curve_reason=fitted.reason,
        control=series.control,
        status=fitted.effects[50].status,
        ec90_status=fitted.effects[90].status,
        interval=fitted.basis if fitted.effects[50].error else "",
        flags=";".join(fitted.flags),
    )
    row["unit" if series.axis == "dose" else "time_unit"] = series.unit
    for percent, effect in fitted.effects.items():
        name = f"{'ec' if series.axis == 'dose' else 't'}{percent}"
        figures = [effect.value, effect.se, *effect.limits]
        row |= zip([name, f"{name}_se", f"{name}_lower", f"{name}_upper"], figures, strict=True)
    if fit:
        counts = series.total is not None
        lower, upper = fit.parameters[2:4] * (100 if counts else 1)
        row |= dict(
            slope=math.exp(fit.parameters[0]) * fit.model.sign if fitted.has_slope else math.nan,
            dispersion=fit.pearson_chisq / fit.df if counts and fit.df > 0 else math.nan,
            direction="falling" if fit.model.sign > 0 else "rising",
            lower_limit=lower,
            upper_limit=upper,
            final_rate=upper,
        )
    return row | dict(series.group)
