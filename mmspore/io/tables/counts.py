"""Tables of counts or lengths by dose, from hand scoring or any other source."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmspore.errors import UserError

from .cells import Table, find_columns, first_few, refuse_faults
from .design import read_design, with_treatment_as_compound
from .layout import read_table
from .merging import group_numbers, merging_faults, pooled_as_experiments
from .roles import (
    COUNT_COLUMNS,
    DESIGN_COLUMNS,
    TREATMENT_COLUMNS,
    is_blank,
    says_not_counted,
)

log = logging.getLogger(__name__)

# Rows that have one of these are fields, which never count as replicates.
_FIELD_COLUMNS = {"image": (), "field": ("fov",)}


def read_counts(
    path: Path, response: str | None = None, by: Sequence[str] = (), pool: Sequence[str] = ()
) -> pd.DataFrame:
    """One row per replicate: the design, `by`, and either `total, germinated` or `response`.

    `response` names a column of measurements to take instead of the counts. A further column
    that would merge different samples must be named in `by` (kept apart) or `pool` (merged).
    """
    known = {**DESIGN_COLUMNS, **COUNT_COLUMNS, **_FIELD_COLUMNS}
    if response is None:
        table = read_table(
            path, ["dose", "time"], {**known, "response": ()}, [*COUNT_COLUMNS, "response"]
        )
    else:
        table = read_table(path, ["dose", "time"], known, [response])
    table = with_treatment_as_compound(table)
    by, pool = (find_columns(table.cells, path, names) for names in (by, pool))
    if response is None and len(table.cells.columns.intersection(list(COUNT_COLUMNS))) > 1:
        measures = ["total", "germinated"]
        rows = read_spore_counts(table)
    elif response is None and "response" not in table.cells:
        raise UserError(
            f"{path}: needs numbers of spores under 'total' and 'germinated', or measurements "
            f"under 'response'. It has {first_few(table.cells, 20)}.\n"
            "Name another column of measurements, such as a percentage, with --response."
        )
    else:
        measures = find_columns(table.cells, path, [response or "response"])
        if measures[0] in DESIGN_COLUMNS:
            raise UserError(f"{path}: '{measures[0]}' cannot both be fitted and group the rows.")
        rows = _measured(table, read_design(table, measures), measures)

    if taken := {*by, *pool} & set(measures):
        raise UserError(f"{path}: '{min(taken)}' cannot both be fitted and group the rows.")
    for column in set(by) - set(DESIGN_COLUMNS):
        table.check(rows[column] == "", f"the {column} is blank, so --by cannot place it.")
    rows = pooled_as_experiments(rows, pool)
    keys = [key for key in dict.fromkeys([*by, *TREATMENT_COLUMNS, "replicate"]) if key in rows]
    rows_are_replicates = not {"replicate", *_FIELD_COLUMNS} & set(rows)
    # In a replicates.csv of ours, results follow the sheet's columns.
    ours = rows.loc[:, "images":] if {"images", "rate_lower"} <= set(rows) else ()
    samples = rows.assign(replicate=rows.index) if rows_are_replicates else rows
    sound = samples.dropna(subset=samples.columns.intersection(["dose", "time"]))
    table.faults.extend(merging_faults(sound, by, [*measures, *pool, *ours]))
    if rows_are_replicates:
        _check_unlabelled_summaries(table, rows[measures], group_numbers(rows, keys))
    refuse_faults(path, table.faults)

    if not rows_are_replicates:
        groups = rows.groupby(keys, sort=False)[measures]
        rows = (groups.sum() if len(measures) == 2 else groups.mean()).reset_index()
    elif rows.duplicated(keys).any():
        log.info("%s: there is no replicate column, so each row counts as a replicate.", path)
    rows = rows[keys + measures].reset_index(drop=True)
    return rows if len(measures) == 2 else rows.rename(columns={measures[0]: "response"})


def read_spore_counts(table: Table, others: Sequence[str] = ()) -> pd.DataFrame:
    """The rows that were counted, with `total`, and `germinated` if it is given or follows."""
    given = [column for column in COUNT_COLUMNS if column in table.cells]
    if len(given) < 2:
        find_columns(table.cells, table.path, ["total"])
    rows = read_design(table, [*given, *others])
    counts, cells = rows[given], table.cells[given]
    table.check(((counts < 0) | (counts % 1 > 0)).any(axis=1), "counts must be whole, from 0 up.")
    given_up = cells.map(says_not_counted).any(axis=1)
    too_few = (~cells.map(is_blank)).sum(axis=1) < min(len(given), 2)
    table.check(
        too_few & ~given_up & (counts > 0).any(axis=1),
        f"only one of {' and '.join(given)} is given. Write 0, or n.d. if it was not counted.",
    )
    if "ungerminated" in given:
        total, germinated, rest = (
            column for _, column in counts.reindex(columns=list(COUNT_COLUMNS)).items()
        )
        table.check(
            (total - germinated - rest).abs() > 0, "the two counts do not add up to the total."
        )
        table.check((rest > total) & germinated.isna(), "more ungerminated than total.")
        rows = rows.drop(columns="ungerminated").assign(
            total=total.fillna(germinated + rest), germinated=germinated.fillna(total - rest)
        )
    table.check(rows["total"] < rows.get("germinated", -np.inf), "more germinated than total.")
    columns = list(rows.columns.intersection(["total", "germinated"]))
    return _measured(table, rows, columns).astype(dict.fromkeys(columns, "int64"))


def _measured(table: Table, rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    blank = rows[columns].isna().any(axis=1)
    if blank.all():
        refuse_faults(table.path, table.faults)
        raise UserError(f"{table.path}: no row has a value under '{columns[0]}'.")
    if blank.any() and not table.faults:
        log.warning("%s, %s: left out, with no value.", table.path, table.where(rows.index[blank]))
    return rows[~blank]


def _check_unlabelled_summaries(table: Table, values: pd.DataFrame, treatment: pd.Series) -> None:
    """Blame each treatment's last row, if in all of them it is the others' sum or mean."""
    is_last = ~treatment.duplicated(keep="last")
    others, last = values[~is_last].groupby(treatment), values[is_last].set_axis(treatment[is_last])
    if len(last) < 3 or others.ngroups < len(last) or (size := others.size().min()) < 2:
        return
    last = last.sort_index()
    is_sum = np.allclose(last, others.sum()) and last.any(axis=None)
    # A third replicate midway between two is common in made-up data, and equal ones are too.
    is_mean = (
        size > 2 and others.std().any(axis=None) and np.allclose(last, others.mean(), rtol=0.003)
    )
    if is_sum or is_mean:
        table.check(is_last, "each is the sum or mean of the rows above it. Delete such rows.")
