"""Further columns that would merge different samples into one curve or treatment."""

from collections.abc import Collection, Sequence

import pandas as pd

from .cells import first_few
from .numbers import is_missing
from .roles import (
    BLOCK_COLUMNS,
    DAYS,
    FIELDS,
    HOLDERS,
    NOTES,
    SERIALS,
    TREATMENT_COLUMNS,
    folded,
    is_result,
    names_control,
    role_key,
)


def merging_faults(rows: pd.DataFrame, by: Sequence[str], exempt: Collection[str]) -> list[str]:
    """A fault for each column that differs where its role, or its lack of one, does not allow.

    Without a `replicate` column, the rows of a treatment are one replicate.
    """
    treatment = group_numbers(rows, [*by, *TREATMENT_COLUMNS])
    replicate = group_numbers(rows, [*by, *TREATMENT_COLUMNS, "replicate"])
    faults = []
    for column in rows.columns.drop(
        [*by, *exempt, *TREATMENT_COLUMNS, "replicate"], errors="ignore"
    ):
        role = role_key(column)
        if role in NOTES | FIELDS or is_result(column) or rows[column].nunique() < 2:
            continue
        values = rows[column].astype(str).map(folded)
        if role in HOLDERS:
            # Several replicates on each of several plates may be as many experiments.
            holders = _distinct(values, treatment)
            grouped = (holders > 1) & (holders < _distinct(replicate, treatment))
            mixed, scope = grouped | (_distinct(values, replicate) > 1), "treatment"
        elif role in SERIALS and _is_serial(values, replicate):
            continue
        else:
            mixed, scope = _distinct(values, treatment) > 1, "treatment"
            if not mixed.any():
                mixed, scope = _differs_in_curve(rows, values, by, role), "curve"
        if mixed.any():
            shown = (f"'{value}'" for value in rows[column][mixed].unique())
            faults.append(_fault(column, role, f"within a {scope} ({first_few(shown, 3)})"))
    return faults


def pooled_as_experiments(rows: pd.DataFrame, pool: Sequence[str]) -> pd.DataFrame:
    """Pooled days, worksheets and whole assays are experiments: merging hides how they differ."""
    days = [column for column in pool if role_key(column) in {*DAYS, "worksheet"}]
    if days and "experiment" not in rows:
        rows = rows.assign(experiment=rows[days[0]])
    for column in pool:
        if _repeats_the_assay(rows, column):
            within = rows["experiment"] + ", " if "experiment" in rows else ""
            rows = rows.assign(experiment=within + rows[column].astype(str))
    return rows


def _repeats_the_assay(rows: pd.DataFrame, column: str) -> bool:
    """Whether each value has its own control and doses, and is more than a replicate's name."""
    if "dose" not in rows or column in (*TREATMENT_COLUMNS, "replicate") or column in FIELDS:
        return False
    doses = rows["dose"].groupby(group_numbers(rows, [column, *BLOCK_COLUMNS]))
    if not ((doses.min() == 0) & (doses.nunique() > 2)).all():
        return False
    values, treatment = rows[column], group_numbers(rows, TREATMENT_COLUMNS)
    if "replicate" in rows:
        pairs = _distinct(group_numbers(rows, [column, "replicate"]), treatment)
        if all(pairs.equals(_distinct(each, treatment)) for each in (values, rows["replicate"])):
            return False
    return bool((_distinct(values, treatment)[rows["dose"] > 0] > 1).any())


def group_numbers(rows: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """The number of each row's group, in order of appearance, by those of `keys` that it has."""
    if not (keys := [key for key in dict.fromkeys(keys) if key in rows]):
        return pd.Series(0, rows.index)
    return rows.groupby(keys, sort=False, dropna=False).ngroup()


def _distinct(values: pd.Series, groups: pd.Series) -> pd.Series:
    return values.groupby(groups).transform("nunique")


def _is_serial(values: pd.Series, replicate: pd.Series) -> bool:
    """Whether the values only number the rows: `17` or `S17`, but not `Teb17` beside `Azo18`."""
    stems = values.str.replace(r"[\d\W_]", "", regex=True)
    return stems.nunique() == 1 and _distinct(replicate, values).max() == 1


def _differs_in_curve(
    rows: pd.DataFrame, values: pd.Series, by: Sequence[str], role: str
) -> pd.Series:
    keys = [key for key in (*by, *BLOCK_COLUMNS) if key not in ("compound", "dose")]
    if "dose" not in rows:
        along = [] if role in DAYS else ["time"]  # dates follow from times
        curve = group_numbers(rows, [key for key in (*keys, "compound") if key not in along])
        return _distinct(values, curve) > 1
    block, curve = group_numbers(rows, keys), group_numbers(rows, [*keys, "compound"])
    control = rows["dose"] == 0
    # A control may have nothing to say of, for instance, a compound's supplier.
    silent = [value for value in values.unique() if is_missing(value) or names_control(value)]
    stated = values.mask(control & values.isin(silent))
    borrows = ~control.groupby(curve).transform("any")
    lent = control & stated.notna()
    offered = pd.MultiIndex.from_arrays([block, values]).isin(
        set(zip(block[lent], values[lent], strict=True))
    )
    unlike = borrows & block.isin(block[lent]) & ~offered
    return (_distinct(stated, curve) > 1) | unlike | (lent & block.isin(block[unlike]))


def _fault(column: str, role: str, where: str) -> str:
    option = f'"{column}"' if " " in column else column
    if role in DAYS:
        return (
            f"'{column}' varies {where}. Is it an experiment, or a time course? For experiments, "
            f"head it 'experiment' or give --pool {option}. For a time course, head it 'time'. "
            "If it is neither, head it 'notes'."
        )
    if column == "worksheet":
        return (
            f"the worksheet varies {where}. If they are experiments, name them 'Experiment 1' and "
            "so on, or give --pool worksheet. If not, keep them apart with --by worksheet."
        )
    if role in HOLDERS:
        advice = "Head it 'replicate' or 'experiment' if that is what it is"
    else:
        advice = "Head it 'isolate', 'compound', 'experiment', 'replicate' or 'notes' if it is one"
    return (
        f"'{column}' varies {where}. {advice}. "
        f"Or keep its values apart with --by {option}, or merge them with --pool {option}."
    )
