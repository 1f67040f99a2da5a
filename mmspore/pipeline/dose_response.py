"""The run of `dose_response`: from a table of counts or measurements to treatments and EC50s."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore import __version__
from mmspore.assay.curves import forced_curve
from mmspore.assay.dose_response import DoseResponse, fit_dose_response
from mmspore.assay.grouping import Grouping
from mmspore.assay.treatments import treatment_table
from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.results.folder import FORMAT_VERSION, RUN_FILE, ResultFolder
from mmspore.io.tables.cells import find_columns, write_table
from mmspore.io.tables.counts import read_counts
from mmspore.io.tables.roles import TREATMENT_COLUMNS

_COMMAND = "dose_response"
_TABLES = ("treatments", "curves", "ratios", "t50")


@dataclass(frozen=True)
class CurveOptions:
    """The command's options, other than the table and the folder."""

    curve: str
    response: str | None
    by: Sequence[str]
    pool: Sequence[str]
    control: str | None
    reference: str | None
    overdispersion: bool
    max_plots: int


@dataclass(frozen=True, eq=False)
class FittedTable(DoseResponse):
    treatments: pd.DataFrame
    # The table as it was read, with `rate` for counts.
    replicates: pd.DataFrame
    grouping: Grouping

    @property
    def dose_responses(self) -> tuple[DoseResponse, ...]:
        return (self,)


def fit_table(path: Path, options: CurveOptions) -> FittedTable:
    forced_curve(options.curve)  # a wrong name is no fault of the table
    rows = read_counts(path, options.response, options.by, options.pool)
    response = None if "germinated" in rows else options.response or "response"
    rows = rows.rename(columns={"response": response} if response else {})
    by = find_columns(rows, path, options.by)
    keys = [column for column in dict.fromkeys([*by, *TREATMENT_COLUMNS]) if column in rows]
    try:
        fitted = fit_dose_response(
            rows,
            options.curve,
            response=response,
            by=by,
            control=options.control,
            reference=options.reference,
            overdispersion=options.overdispersion,
        )
        if not (fitted.by_dose or fitted.by_time):
            raise UserError("nothing to fit. It needs doses above 0, or counts at 3 times.")
        grouping = Grouping(rows, keys, by, options.control).ordered()
        treatments = treatment_table(grouping, response)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    rows = grouping.sheet
    replicates = rows if response else rows.assign(rate=100 * rows["germinated"] / rows["total"])
    return FittedTable(
        **vars(fitted), treatments=treatments, replicates=replicates, grouping=grouping
    )


def publish(
    result: FittedTable,
    path: Path,
    out: Path,
    options: CurveOptions,
    report: Callable[[Any, dict[str, Any], Path], None],
) -> None:
    """Replace the results in `out` together. `path` is the table that they came from."""
    folder = ResultFolder(out)
    folder.check_inputs([path], _TABLES)
    folder.check_command(_COMMAND)
    record = {
        "format_version": FORMAT_VERSION,
        "command": _COMMAND,
        "finished": datetime.now().astimezone().isoformat(timespec="seconds"),
        "settings": {"table": str(path), "out": str(out), **asdict(options)},
        "versions": {"mmspore": __version__},
    }
    with folder.claimed(), folder.replacing() as staging:
        for name in _TABLES:
            if len(table := getattr(result, name)) or name == "curves":
                write_table(table, staging / f"{name}.csv")
        write_json(staging / RUN_FILE, record)
        report(result, record, staging)
