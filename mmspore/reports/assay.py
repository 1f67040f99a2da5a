"""What the reports of `germination` and `dose_response` share: curves and treatments."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore.assay import wide_tables
from mmspore.assay.controls import FEW_SPORES, WEAK_CONTROL, is_control
from mmspore.assay.curve_choice import HORMESIS_P_VALUE, PLATEAU_P_VALUE
from mmspore.assay.dose_response import DoseResponse
from mmspore.assay.experiments import Repeats
from mmspore.assay.grouping import Grouping, group_numbers
from mmspore.assay.ratios import COMPARED, families
from mmspore.assay.series import group_title
from mmspore.assay.treatments import compared_within, inhibition_of
from mmspore.io.results.workbook import WORKBOOK, write_workbook
from mmspore.visualization.curve_plots import CURVES_A_PLOT, plot_comparison, plot_curve
from mmspore.visualization.treatment_plots import plot_treatments

from .pages import Page, Plot

log = logging.getLogger(__name__)

_TREATMENTS_A_PLOT = 24
# Methods lists the doses of this many curves one by one.
_LISTED_CURVES = 6


class Measure(NamedTuple):
    # As in "the dose that halves …".
    name: str
    # Of an axis or a column, with the unit.
    label: str


RATE = Measure("germination", "Germination (%)")


class Assay(Protocol):
    @property
    def grouping(self) -> Grouping: ...
    @property
    def replicates(self) -> pd.DataFrame: ...
    @property
    def treatments(self) -> pd.DataFrame: ...
    @property
    def dose_responses(self) -> tuple[DoseResponse, ...]: ...
    @property
    def curves(self) -> pd.DataFrame: ...
    @property
    def ratios(self) -> pd.DataFrame: ...
    @property
    def t50(self) -> pd.DataFrame: ...


def assay_context(
    page: Page, assay: Assay, measures: Mapping[str, Measure], most_plots: int | None = None
) -> dict[str, Any]:
    """What the shared templates show. The first of `measures` is the one that leads."""
    titles = assay.grouping.titles(assay.treatments)
    treatments = assay.treatments.assign(title=titles, is_control=is_control(assay.treatments))
    by_dose = [one for each in assay.dose_responses for one in each.by_dose]
    by_time = [one for each in assay.dose_responses for one in each.by_time]
    lead = next(iter(measures))
    leading = [one for one in by_dose if one.runs[0].series.response == lead]
    kinds = {
        "comparison_plots": _comparison_plots(page, leading, measures[lead]),
        "curve_plots": _curve_plots(page, by_dose, measures),
        "time_plots": _curve_plots(page, by_time, measures),
        "treatment_plots": _treatment_plots(page, assay, treatments, measures),
    }
    plots = {kind: list(islice(made, most_plots)) for kind, made in kinds.items()}
    cut_short = most_plots is not None and max(len(by_dose), len(by_time)) > most_plots
    if cut_short and most_plots:
        log.info("Drew the first %d plots of each kind. --max-plots draws more.", most_plots)
    return plots | dict(
        result=assay,
        measures=measures,
        lead=lead,
        compared_within=compared_within(assay.replicates, assay.grouping.by),
        inhibition=inhibition_of(lead),
        treatments=treatments.to_dict("records"),
        raised={flag for flags in treatments["flags"] for flag in flags.split(";")},
        curves=_rows(assay.curves, by_dose),
        courses=_rows(assay.t50, by_time),
        ratios=list(_ratio_rows(assay)),
        designs=_designs(leading) if len(leading) <= _LISTED_CURVES else [],
        plots_cut_short=cut_short,
        weak_control=WEAK_CONTROL,
        few_spores=FEW_SPORES,
        plateau_p=PLATEAU_P_VALUE,
        hormesis_p=HORMESIS_P_VALUE,
    )


def write_results_workbook(
    assay: Assay, measures: Mapping[str, Measure], staging: Path, **further: pd.DataFrame
) -> None:
    tables = {name: getattr(assay, name) for name in ("curves", "ratios", "t50", "treatments")}
    wide = {}
    for each in assay.dose_responses:
        for axis, curves in (("dose", each.by_dose), ("time", each.by_time)):
            if series := [run.series for one in curves for run in one.runs]:
                wide[series[0].response, axis] = wide_tables.by_level(series)
    titles = assay.grouping.titles(assay.treatments)
    for measure in () if wide else measures:
        if assay.replicates[measure].notna().any():
            wide[measure, ""] = wide_tables.by_treatment(titles, _replicate_values(assay, measure))
    for (measure, axis), table in wide.items():
        # A user's name for a response may be one that no worksheet can have.
        name = measure.replace("_", " ") if len(measures) > 1 else ""
        tables[" ".join(filter(None, ["Prism", name, "by time" * (axis == "time")]))] = table
    write_workbook(tables | {"replicates": assay.replicates} | further, staging / WORKBOOK)


def _rows(table: pd.DataFrame, curves: Sequence[Repeats]) -> list[dict[Any, Any]]:
    """The table's rows, each with its words. An `overall` one stands for all its experiments."""
    results = [(one, result) for one in curves for result in one.results]
    rows: list[dict[Any, Any]] = []
    for row, (one, result) in zip(table.to_dict("records"), results, strict=True):
        overall, several = result is one.overall, len(one.runs) > 1
        row |= dict(
            title=one.title if several else result.title,
            words=result.curve.words,
            overall=overall,
            runs=rows[-len(one.runs) :] if overall and several else [],
        )
        rows.append(row)
    return rows


def _ratio_rows(assay: Assay) -> Iterator[dict[Any, Any]]:
    """Those of single experiments are left out where a row combines them."""
    keys = [key for key in assay.grouping.treatment if key in assay.ratios]
    pair = ["response", "compared", "numerator", "denominator", *set(keys) - {"experiment"}]
    if len(assay.ratios):
        for row in assay.ratios.drop_duplicates(pair, keep="last").to_dict("records"):
            yield row | dict(within=group_title({k: row[k] for k in keys if pd.notna(row[k])}))


def _designs(curves: Sequence[Repeats]) -> list[dict[str, Any]]:
    """How many replicates and spores each dose had in all, with the curves that had as many."""
    designs: dict[str, dict[str, Any]] = {}
    for repeats in curves:
        series = [run.series for run in repeats.runs]
        doses, which, sizes = np.unique(
            np.concatenate([one.x for one in series]), return_inverse=True, return_counts=True
        )
        totals = [one.total for one in series if one.total is not None]
        spores = np.bincount(which, np.concatenate(totals)).astype(int).tolist() if totals else []
        design: dict[str, Any] = dict(
            doses=[f"{dose:g}" for dose in doses],
            unit=series[0].unit,
            experiments=len(series),
            replicates=sizes.tolist(),
            spores=spores,
        )
        designs.setdefault(repr(design), design | dict(titles=[]))["titles"].append(repeats.title)
    return list(designs.values())


def _curve_plots(
    page: Page, curves: Sequence[Repeats], measures: Mapping[str, Measure]
) -> Iterator[Plot]:
    for one in tqdm(curves, "Plotting", unit="curve", delay=3, leave=False):
        series = one.runs[0].series
        figure = plot_curve(one, measures[series.response].label)
        yield page.add_plot(figure, f"{series.response} by {series.axis} {one.title}")


def _comparison_plots(page: Page, curves: Sequence[Repeats], measure: Measure) -> Iterator[Plot]:
    label = f"{measure.name[:1].upper()}{measure.name[1:]} (% of control)"
    for compared in COMPARED:
        for family in (each for each in families(curves, compared) if len(each) > 1):
            within = group_title({k: v for k, v in family[0].group.items() if k != compared})
            title = f"{compared.capitalize()}s compared" + f": {within}" * bool(within)
            for start in range(0, len(family), CURVES_A_PLOT):
                shown = family[start : start + CURVES_A_PLOT]
                yield page.add_plot(plot_comparison(shown, compared, title, label), title)


def _replicate_values(assay: Assay, measure: str) -> list[np.ndarray]:
    """By treatment."""
    treatment_of = group_numbers(assay.replicates, assay.grouping.treatment)
    return [rows.to_numpy(float) for _, rows in assay.replicates[measure].groupby(treatment_of)]


def _treatment_plots(
    page: Page, assay: Assay, treatments: pd.DataFrame, measures: Mapping[str, Measure]
) -> Iterator[Plot]:
    for measure, (_, label) in measures.items():
        if treatments[measure].isna().all():
            continue
        values = _replicate_values(assay, measure)
        highest = pd.concat([treatments[f"{measure}_upper"], assay.replicates[measure]]).max()
        top = 100 if measures[measure] is RATE else 1.05 * max(highest, 0) or 1
        for start in range(0, len(treatments), _TREATMENTS_A_PLOT):
            rows = slice(start, start + _TREATMENTS_A_PLOT)
            figure = plot_treatments(treatments[rows], values[rows], measure, label, top)
            yield page.add_plot(figure, f"{measure} by treatment")
