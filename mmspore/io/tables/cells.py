"""A table as it was read, and CSV written so that spreadsheets open it intact."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.files import atomic_path

from .roles import COUNT_COLUMNS, SHEET_COLUMNS, name_columns, role_key, split_heading
from .roles import folded as folded

_FORMULA = re.compile(r"'*(?![-+][\d.]+$)[=+\-@\t\r]")
_MOST_FAULTS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text. Faults are gathered, so that one message lists them all."""

    path: Path
    cells: pd.DataFrame
    # For each cell, the unit in its heading, such as "Dose (ppm)". Worksheets may differ.
    units: pd.DataFrame
    # For each row, where the user sees it: `page`, such as "worksheet 'B', ", and `row`.
    places: pd.DataFrame
    # Empty for a workbook.
    separator: str
    row_word: str = "row"
    faults: list[str] = field(default_factory=list)

    def where(self, rows: Iterable[int]) -> str:
        pages = self.places.loc[sorted(set(rows))].drop_duplicates().groupby("page", sort=False)
        return "; ".join(
            f"{page}{self.row_word}{'s' * (len(labels) > 1)} {first_few(labels)}"
            for page, labels in pages["row"]
        )

    def blame(self, rows: Iterable[int], cause: str) -> None:
        self.faults.append(f"{self.where(rows)}: {cause}")

    def check(self, faulty: pd.Series, cause: str) -> None:
        if faulty.any():
            self.blame(faulty.index[faulty], cause)


def refuse_faults(path: Path, faults: Sequence[str]) -> None:
    if len(faults := list(dict.fromkeys(faults))) == 1:
        raise UserError(f"{path}, {faults[0]}")
    if faults:
        lines = [f"{path} has {len(faults)} faults:", *faults[:_MOST_FAULTS]]
        raise UserError("\n  ".join(lines))


def first_few(items: Iterable[Any], limit: int = 8) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def find_columns(frame: pd.DataFrame, path: Path, names: Sequence[str]) -> list[str]:
    """The columns that `names` stand for, in any case, without a unit, or by another heading."""
    headings = {split_heading(heading)[0]: heading for heading in frame}
    headings |= {folded(heading): heading for heading in frame}
    found = []
    for name in names:
        role = name_columns([name], {**SHEET_COLUMNS, **COUNT_COLUMNS})[0]
        role = "compound" if role_key(name) == "treatment" else role
        if not (keys := [key for key in map(folded, (name, role)) if key in headings]):
            raise UserError(f"{path}: no values under '{name}'. It has {first_few(frame, 20)}.")
        found.append(headings[keys[0]])
    return found


def tidy(cell: str) -> str:
    """A cell without stray spaces, or the apostrophe that `write_table` put before a formula."""
    text = unicodedata.normalize("NFC", cell).replace("\0", "").replace("\xa0", " ").strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(
    frame: pd.DataFrame | Iterable[pd.DataFrame], path: Path, header: bool = True
) -> None:
    """Write CSV, from one frame or from several with the same columns.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    parts = [frame] if isinstance(frame, pd.DataFrame) else frame
    # Without the byte-order mark, Excel reads the file in the system's code page.
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        for number, part in enumerate(parts):
            part = part.rename(columns=_as_text)
            for column in part.select_dtypes(exclude=["number", "bool"]):
                values = part[column].astype(object)
                if risky := {v: _as_text(v) for v in values.dropna().unique() if _as_text(v) != v}:
                    part[column] = values.mask(values.isin(risky), values.map(risky))
            for column in part.select_dtypes("float"):
                part[column] = _formatted(part[column])
            part.to_csv(file, header=header and number == 0, index=False, lineterminator="\r\n")


def _formatted(numbers: pd.Series) -> pd.Series:
    """A whole column in one formatting call, which is twice as quick as `float_format`."""
    values = numbers.astype(float).tolist()
    texts = ("%.10g\n" * len(values) % tuple(values)).replace("nan", "").split("\n")[:-1]
    return pd.Series(texts, numbers.index, dtype=object)


def _as_text(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else value
