"""The report of `dose_response`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .assay import RATE, Measure, assay_context, write_results_workbook
from .pages import Page

if TYPE_CHECKING:
    from mmspore.pipeline.dose_response import FittedTable


def write_report(result: "FittedTable", run: dict[str, Any], staging: Path) -> None:
    series = (*result.by_dose, *result.by_time)[0].runs[0].series
    name = series.response.replace("_", " ")
    own = Measure(name, name[:1].upper() + name[1:])
    measures = {series.response: own if series.total is None else RATE}
    page = Page(staging)
    write_results_workbook(result, measures, staging)
    context = assay_context(page, result, measures, max(run["settings"]["max_plots"], 0))
    page.render("dose_response.html", run, **context)
