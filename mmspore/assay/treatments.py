"""Each treatment's figures, set against its control and against the other treatments."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mmspore.errors import UserError

from .controls import FEW_SPORES, WEAK_CONTROL, is_control, match_controls, name_control
from .grouping import Grouping, group_numbers
from .intervals import Interval, inhibition_interval, mean_interval, rate_interval

# Row numbers in a table of replicates.
Rows = tuple[int, ...]
_COMPARED = ("compound", "dose", "unit", "control_name")


class Design:
    """Which replicates make each treatment, and which its control.

    `intervals` gives the figures of any replicates, by measure. `spores` is each one's count,
    or NaN in a table of measurements.
    """

    def __init__(
        self,
        replicates: pd.DataFrame,
        grouping: Grouping,
        intervals: Callable[[Rows], dict[str, Interval]],
        spores: Sequence[float],
    ) -> None:
        self.treatment_of = group_numbers(replicates, grouping.treatment)
        self.treatments = [tuple(rows.index) for _, rows in replicates.groupby(self.treatment_of)]
        self._replicates, self._by = replicates, grouping.by
        self._intervals, self._spores = cache(intervals), np.asarray(spores, float)
        self._counted = np.isfinite(self._spores).any()
        self._is_control = is_control(replicates).to_numpy()
        self._expects_controls = "dose" in replicates or self._is_control.any()
        matches = match_controls(replicates, grouping.by, grouping.control)
        self._controls = {row: tuple(rows) for row, rows in matches.items()}
        self._names = {r: name_control(replicates.loc[list(r)]) for r in {*self._controls.values()}}

    def figures(self, rows: Rows) -> dict[str, Any]:
        """Every measure and its inhibition with their limits, and the control's name."""
        control_rows = self._controls.get(rows[0], ())
        control = self._intervals(control_rows)
        found: dict[str, Any] = {}
        for name, own in self._intervals(rows).items():
            found |= _columns(name, own)
            found |= _columns(inhibition_of(name), inhibition_interval(own, control[name]))
        return found | {"control": self._names.get(control_rows, "")}

    def basis(self, rows: Rows) -> str:
        return next(iter(self._intervals(rows).values())).basis

    def flags(self, rows: Rows, **further: bool) -> str:
        untreated = self._is_control[rows[0]]
        control = self._intervals(rows if untreated else self._controls.get(rows[0], ()))
        unmatched = math.isnan(next(iter(control.values())).estimate)
        flags = {
            "weak_control": self._counted and control["rate"].estimate < WEAK_CONTROL,
            "no_control": self._expects_controls and not untreated and unmatched,
            "few_spores": (self._spores[list(rows)] < FEW_SPORES).any(),
        }
        return ";".join(name for name, raised in (flags | further).items() if raised)

    def comparisons(self, values: pd.DataFrame) -> pd.DataFrame:
        """Each treatment's letters and p-value, for each column of the replicates' `values`."""
        table = pd.DataFrame(index=range(len(self.treatments)))
        for measure, column in values.items():
            letters, p_values = [""] * len(table), np.full(len(table), np.nan)
            for family in self._families() if len(values) > len(table) else ():
                counted = measure == "rate" and self._counted
                self._compare(family, column.to_numpy(float), counted, letters, p_values)
            table[f"{measure}_letters"], table[f"{measure}_p_vs_control"] = letters, p_values
        return table

    def _families(self) -> list[np.ndarray]:
        """The treatments that are compared with each other, by number."""
        firsts = self._replicates.loc[[rows[0] for rows in self.treatments]]
        family_of = group_numbers(firsts, compared_within(firsts, self._by))
        return list(family_of.groupby(family_of.to_numpy()).indices.values())

    def _compare(
        self,
        family: np.ndarray,
        values: np.ndarray,
        counted: bool,
        letters: list[str],
        p_values: np.ndarray,
    ) -> None:
        from .comparisons import analyse  # SciPy is slow to import, and plain counts do without it

        measured = {
            number: rows
            for number in family
            if (rows := [row for row in self.treatments[number] if np.isfinite(values[row])])
        }
        totals = [self._spores[rows] for rows in measured.values()] if counted else None
        anova = analyse([values[r] for r in measured.values()], totals) if measured else None
        if not anova or len(measured) < 2:
            return
        numbers, served = list(measured), defaultdict(list)
        for place, (number, text) in enumerate(zip(numbers, anova.letters(), strict=True)):
            letters[number] = text
            if control := self._controls.get(measured[number][0]):
                served[self.treatment_of[control[0]]].append(place)
        for control_number, places in served.items():
            if control_number in measured:
                found = anova.against(numbers.index(control_number), places)
                p_values[np.array(numbers)[places]] = found


def compared_within(rows: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """The columns across whose values no treatments are compared."""
    varying = {column for column in rows if rows[column].nunique() > 1}
    keys = ["experiment", "time"]
    if varying & {"compound", "dose"}:
        keys += [column for column in ("isolate", *by) if column not in _COMPARED]
    return [key for key in dict.fromkeys(keys) if key in varying]


def inhibition_of(measure: str) -> str:
    """The name of a measure's column of inhibition."""
    return "inhibition" if measure == "rate" else f"{measure}_inhibition"


def treatment_table(grouping: Grouping, response: str | None) -> pd.DataFrame:
    """From a sheet with a row per replicate: `total` and `germinated`, or the column `response`."""
    sheet, measure = grouping.sheet, response or "rate"
    if measure in ("replicates", "control", "interval", "flags", "title"):
        raise UserError(f"The results have a column '{measure}' of their own. Rename yours.")
    if response:
        values, totals = sheet[response].to_numpy(float), np.full(len(sheet), np.nan)
    else:
        germinated, totals = (sheet[name].to_numpy(float) for name in ("germinated", "total"))
        values = 100 * germinated / np.where(totals > 0, totals, np.nan)

    def intervals(rows: Rows) -> dict[str, Interval]:
        if response:
            return {response: mean_interval(list(values[list(rows)]))}
        return {"rate": rate_interval(germinated[list(rows)], totals[list(rows)])}

    def figures(rows: Rows) -> dict[str, Any]:
        found: dict[str, Any] = {"replicates": np.isfinite(values[list(rows)]).sum()}
        if not response:
            found["spores"] = int(totals[list(rows)].sum())
            found["germinated"] = int(germinated[list(rows)].sum())
        notes = {"interval": design.basis(rows), "flags": design.flags(rows)}
        return found | design.figures(rows) | notes

    design = Design(sheet, grouping, intervals, list(totals))
    names = sheet.columns.intersection([*grouping.treatment, "time_unit"])
    parts = [
        sheet.loc[[rows[0] for rows in design.treatments], names].reset_index(drop=True),
        pd.DataFrame(map(figures, design.treatments)),
        design.comparisons(pd.DataFrame({measure: values})),
    ]
    table = pd.concat(parts, axis="columns")
    if len(taken := table.columns[table.columns.duplicated()]):
        raise UserError(f"The results have a column '{taken[0]}' of their own. Rename yours.")
    return table


def _columns(name: str, interval: Interval) -> dict[str, float]:
    return {
        name: interval.estimate,
        f"{name}_lower": interval.lower,
        f"{name}_upper": interval.upper,
    }
