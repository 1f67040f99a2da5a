"""Tables of counts or lengths by dose, from hand scoring or any other source."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError

from .cells import Table, find_columns, first_few, folded, read_table
from .design import DESIGN_COLUMNS, NOT_GROUPING, TREATMENT_COLUMNS, read_design

log = logging.getLogger(__name__)

COUNT_COLUMNS = {"total": ("spores", "total_spores"), "germinated": ("responded",)}
# Rows that have one of these are fields, which never count as replicates.
_FIELD_COLUMNS = {"image": (), "field": ()}


def read_counts(
    path: Path, response: str | None = None, by: Sequence[str] = (), pool: Sequence[str] = ()
) -> pd.DataFrame:
    """One row per replicate: the design, `by`, and either `total, germinated` or `response`.

    `response` names a column of measurements to take instead of the counts. A further column
    that would merge different samples must be named in `by` (kept apart) or `pool` (merged).
    """
    measured = {"response": ()} if response is None else {}
    table = read_table(
        path, ["dose", "time"], {**DESIGN_COLUMNS, **COUNT_COLUMNS, **_FIELD_COLUMNS, **measured}
    )
    by, pool = (find_columns(table.cells, path, names) for names in (by, pool))
    if response is None and {"total", "germinated"} <= set(table.cells):
        measures = ["total", "germinated"]
        rows = check_counts(table, read_design(table, measures))
    elif response is None and "response" not in table.cells:
        raise UserError(
            f"{path}: needs values under 'total' and 'germinated', or under 'response'. "
            "Name another column of measurements with --response."
        )
    else:
        measures = find_columns(table.cells, path, [response or "response"])
        rows = _without_blanks(table, read_design(table, measures), measures)

    if taken := {*by, *pool} & set(measures) or set(measures) & set(DESIGN_COLUMNS):
        raise UserError(f"{path}: '{min(taken)}' cannot both be fitted and group the rows.")
    for column in set(by) - set(DESIGN_COLUMNS):
        table.check(rows[column] == "", f"the {column} is blank, so --by cannot place it.")
    keys = [key for key in dict.fromkeys([*by, *TREATMENT_COLUMNS, "replicate"]) if key in rows]
    rows_are_replicates = not {"replicate", *_FIELD_COLUMNS} & set(rows)
    for column in rows.columns.difference([*keys, *measures, *pool]):
        _check_not_merged(table, rows, keys, column, rows_are_replicates)
    if not rows_are_replicates:
        groups = rows.groupby(keys, sort=False)[measures]
        rows = (groups.sum() if len(measures) == 2 else groups.mean()).reset_index()
    elif rows.duplicated(keys).any():
        log.info("%s: there is no replicate column, so each row counts as a replicate.", path)
    rows = rows[keys + measures].reset_index(drop=True)
    return rows if len(measures) == 2 else rows.rename(columns={measures[0]: "response"})


def check_counts(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that were counted, once `total` and `germinated` are known to be possible."""
    columns = find_columns(rows, table.path, ["total", *rows.columns.intersection(["germinated"])])
    counts = rows[columns]
    half_filled = counts.isna().any(axis=1) & (counts > 0).any(axis=1)
    table.check(half_filled, "only one of total and germinated is given. A blank is never 0.")
    table.check(((counts < 0) | (counts % 1 > 0)).any(axis=1), "counts must be whole, from 0 up.")
    table.check(rows["total"] < rows.get("germinated", 0), "more germinated than total.")
    return _without_blanks(table, rows, columns).astype(dict.fromkeys(columns, "int64"))


def _without_blanks(table: Table, rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    blank = rows[columns].isna().any(axis=1)
    if blank.all():
        raise UserError(f"{table.path}: no row has a value under '{columns[0]}'.")
    if blank.any():
        numbers = first_few(rows.index[blank])
        log.warning("%s: rows with no %s are left out: %s.", table.path, columns[0], numbers)
    return rows[~blank]


def _check_not_merged(
    table: Table, rows: pd.DataFrame, keys: list[str], column: str, rows_are_replicates: bool
) -> None:
    if folded(column) in NOT_GROUPING:
        return
    values = rows[column].map(folded)
    if rows_are_replicates:
        # Replicates differ in many ways. A column groups them if its values recur along the doses.
        axis = rows["dose" if "dose" in rows else "time"]
        reach = axis[axis > 0].groupby(values[values != ""]).nunique()
        if not reach.median() >= min(3, axis[axis > 0].nunique()):
            return
    mixed = values.groupby([rows[key] for key in keys]).transform("nunique") > 1
    unit = "treatment" if rows_are_replicates else "replicate"
    table.check(
        mixed,
        f"'{column}' varies within a {unit}. "
        f"Fit its values apart with --by {column}, or merge them with --pool {column}.",
    )
