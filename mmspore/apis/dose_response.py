"""Dose-response curves and time courses from a table of counts or lengths."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mmspore.assay.curves import AUTO, forced_curve
from mmspore.assay.dose_response import DoseResponse, fit_dose_response
from mmspore.errors import UserError
from mmspore.io.files import atomic_path, write_bytes
from mmspore.io.results.folder import ResultFolder
from mmspore.io.tables.cells import find_columns, write_table
from mmspore.io.tables.counts import read_counts

log = logging.getLogger(__name__)

_TABLES = ("curves", "ratios", "t50")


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
) -> DoseResponse:
    """Fit a CSV or xlsx table with `dose` and either `total, germinated` or `response`.

    Args:
        out: Where to write curves.csv, ratios.csv, t50.csv and plots/. None writes nothing.
        curve: LL, W1, W2 or LN with 2, 3 or 4 parameters; also `weibull` and `probit`.
        response: A column of measurements to fit instead of the counts.
        by: Further columns whose values get curves of their own.
        pool: Further columns whose values may be merged.
        control: The name of the control, where there are several.
        reference: The isolate or compound by whose EC50 the others' are divided.
        overdispersion: False gives the plain model's intervals, as R's drc reports them.
        max_plots: How many curves to draw, and how many time courses.
    """
    forced_curve(curve)  # a wrong name is no fault of the table
    path = Path(table)
    replicates = read_counts(path, response, by, pool)
    if response:
        replicates = replicates.rename(columns={"response": response})
    try:
        result = fit_dose_response(
            replicates,
            curve,
            response=response,
            by=find_columns(replicates, path, by),
            control=control,
            reference=reference,
            overdispersion=overdispersion,
        )
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if not result.fits and not result.time_courses:
        raise UserError(f"{path}: nothing to fit. It needs doses above 0, or counts at 3 times.")
    if out is not None:
        ResultFolder(Path(out)).check_inputs([path], _TABLES)
        _write_tables(result, Path(out))
        _write_plots(result, Path(out) / "plots", max(max_plots, 0))
    return result


def _write_tables(result: DoseResponse, out: Path) -> None:
    tables = {out / f"{name}.csv": getattr(result, name) for name in _TABLES}
    # All are written before any is replaced, so a full disk leaves the earlier ones together.
    with ExitStack() as together:
        for path, frame in tables.items():
            # An earlier run's table must not pass for this run's.
            if len(frame) or path.stem == "curves" or path.exists():
                write_table(frame, together.enter_context(atomic_path(path)))


def _write_plots(result: DoseResponse, folder: Path, limit: int) -> None:
    stale = set(folder.glob("curve-[0-9]*.svg")) | set(folder.glob("time-[0-9]*.svg"))
    for kind, fits in [("curve", result.by_dose), ("time", result.by_time)]:
        for number, fitted in enumerate(fits[:limit], 1):
            # Imported here because matplotlib takes longer to load than most tables do to fit.
            from mmspore.visualization.curve_plots import plot_curve
            from mmspore.visualization.svg import figure_svg

            name = "-".join([kind, str(number), *re.findall(r"\w+", fitted.title[:50])])
            write_bytes(
                folder / f"{name}.svg",
                figure_svg(plot_curve(fitted, fitted.runs[0].series.response)).encode(),
            )
            stale.discard(folder / f"{name}.svg")
        if 0 < limit < len(fits):
            log.info("Drew the first %d of %d plots. --max-plots draws more.", limit, len(fits))
    for path in stale:
        path.unlink()
