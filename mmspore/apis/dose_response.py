"""Dose-response curves, time courses and a report, from a table of counts or lengths."""

from collections.abc import Sequence
from pathlib import Path

from mmspore.assay.curves import AUTO
from mmspore.pipeline.dose_response import CurveOptions, FittedTable, fit_table, publish
from mmspore.reports import write_report


def dose_response(
    table: Path | str,
    out: Path | str | None = None,
    *,
    curve: str = AUTO,
    response: str | None = None,
    by: Sequence[str] = (),
    pool: Sequence[str] = (),
    control: str | None = None,
    reference: str | None = None,
    overdispersion: bool = True,
    max_plots: int = 12,
) -> FittedTable:
    """Fit a CSV or xlsx table with `dose` and either `total, germinated` or `response`.

    Args:
        out: Where to write the report, the tables and plots/. None writes nothing.
        curve: Forces LL, W1, W2 or LN with 2, 3 or 4 parameters, as in LL.3; or BC.4 or BC.5.
        response: A column of measurements to fit instead of the counts.
        by: Further columns whose values get curves of their own.
        pool: Further columns whose values may be merged.
        control: The name of the control, where there are several.
        reference: The isolate or compound by whose EC50 the others' are divided.
        overdispersion: False gives the plain model's intervals, as R's drc reports them.
        max_plots: How many plots of each kind to draw.
    """
    options = CurveOptions(curve, response, by, pool, control, reference, overdispersion, max_plots)
    result = fit_table(Path(table), options)
    if out is not None:
        publish(result, Path(table), Path(out), options, write_report)
    return result
