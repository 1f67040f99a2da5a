"""The columns that say what was treated with what, shared by sample sheets and count tables."""

import logging
from collections.abc import Sequence

import pandas as pd

from mmspore.errors import UserError

from .cells import Table, folded
from .numbers import NumberReader

log = logging.getLogger(__name__)

# Each column, and the other headings that it goes by.
DESIGN_COLUMNS = {
    "experiment": ("trial", "run", "exp", "expt"),
    "isolate": ("strain",),
    "compound": ("fungicide",),
    "dose": ("concentration", "conc"),
    "unit": ("units", "dose_unit"),
    "replicate": ("rep", "replication"),
    "time": (),
    "time_unit": (),
    "control_name": (),
}
# Rows that agree in these belong to one treatment. `control_name` keeps apart the controls
# whose dose was written as a word.
TREATMENT_COLUMNS = (
    *("experiment", "isolate", "compound", "time", "time_unit", "dose", "unit", "control_name"),
)
# These name a field or describe its result, and never split an experiment into groups.
NOT_GROUPING = {
    *("image", "field", "note", "notes", "comment", "comments", "remarks", "status", "flags"),
    *("total", "germinated", "ungerminated", "rate", "percent", "degree", "response"),
}

_CONTROL_WORDS = {
    *("control", "ctrl", "ck", "untreated", "none", "mock", "vehicle", "solvent", "对照"),
    *("water", "h2o", "dmso", "acetone", "ethanol", "methanol"),
}


def names_control(text: str) -> bool:
    """Whether a name such as `CK`, `DMSO` or `solvent control` means an untreated sample."""
    name = folded(text).rstrip(".").removesuffix(" control")
    return name in _CONTROL_WORDS or name in ("negative", "blank")


def read_design(table: Table, measures: Sequence[str]) -> pd.DataFrame:
    """The table with `dose`, `time` and `measures` as floats, and controls at dose 0."""
    frame = table.cells.copy()
    numbers = NumberReader(table, ["dose", "time", *measures])
    for column in frame.columns.intersection(
        ["experiment", "isolate", "compound", "replicate", "accession"]
    ):
        frame[column] = _one_spelling(table, frame[column])
    for column in frame.columns.intersection(["time", *measures]):
        frame[column], beside = numbers.quantities(frame[column])
        unit = _one_unit(table, column, beside[frame[column].abs() > 0])
        if unit and column == "time":
            frame["time_unit"] = unit
        if unit == "%" and column in ("total", "germinated"):
            raise UserError(f"{table.path}: {column} must be a number of spores, not a percentage.")
    if "dose" in frame:
        _read_doses(table, frame, numbers)
        if "compound" in frame:
            blank = (frame["compound"] == "") & (frame["dose"] > 0)
            table.check(blank, "the compound is blank. Fill in every row; do not merge cells.")
    for column in frame.columns.intersection(
        ["experiment", "isolate", "replicate", "time", "accession"]
    ):
        blank = frame[column].isna() | (frame[column] == "")
        table.check(blank, f"the {column} is blank. Fill in every row; do not merge cells.")
    if "time" in frame:
        table.check(frame["time"] < 0, "the time is negative.")
    return frame


def _read_doses(table: Table, frame: pd.DataFrame, numbers: NumberReader) -> None:
    written = frame["dose"]
    compound = frame.get("compound", pd.Series("", frame.index))
    worded, named = written.map(names_control), compound.map(names_control)
    dose, units = numbers.quantities(written.mask(worded, "0"))
    dose = dose.mask(named & dose.isna(), 0.0)
    table.check(dose.isna(), "the dose is blank. Write 0 for an untreated control.")
    table.check(dose < 0, "the dose is negative.")
    # A solvent at several doses is under test. At one, it may be a control with its strength.
    lone = named & (dose > 0) & (dose.groupby(compound).transform("nunique") == 1)
    table.check(lone, "named as a control, but its dose is not 0. Write 0, or rename it.")
    frame["dose"] = dose
    if worded.any():
        frame["control_name"] = _one_spelling(table, written.where(worded, ""))
    stated = frame["unit"][dose > 0] if "unit" in frame else None
    if unit := _one_unit(table, "dose", units[dose > 0], stated):
        frame["unit"] = unit
    elif "unit" in frame:
        del frame["unit"]


def _one_unit(table: Table, column: str, beside: pd.Series, stated: pd.Series | None = None) -> str:
    """A column's unit. Its heading, what is typed beside its numbers and `stated` must agree."""
    if stated is None and not table.units.get(column) and (beside == "").any():
        table.check(beside != "", f"the {column} holds text, unlike that of other rows.")
    units = pd.concat([beside, stated])
    units = units[units != ""]
    keys = units.map(_unit_key)
    if units.empty:
        return table.units.get(column, "")
    usual = table.units.get(column) or units[keys == keys.mode()[0]].iloc[0]
    if len(other := units[keys != _unit_key(usual)]):
        table.refuse(
            other.index, f"mixed {column} units: {other.iloc[0]} and {usual}. Convert them to one."
        )
    return usual


def _unit_key(unit: str) -> str:
    return folded(unit).replace("μ", "u").replace(" ", "").rstrip(".")


def _one_spelling(table: Table, names: pd.Series) -> pd.Series:
    """Names that differ only in case, spacing or a last full stop take the first spelling."""
    if names.name == "replicate":
        names = names.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    keys = names.map(lambda name: " ".join(folded(name).rstrip(".").split()))
    first = names.groupby(keys).transform("first")
    for name, spelling in dict(zip(names, first, strict=True)).items():
        if name != spelling:
            log.warning("%s: %s '%s' is read as '%s'.", table.path, names.name, name, spelling)
    return first
