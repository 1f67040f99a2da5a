"""CSV files and worksheets as rows of text, each cell as a spreadsheet shows it."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.files import check_size, read_bytes, read_text

from .cells import first_few

MAX_BYTES = 50_000_000  # of a CSV file, or of a workbook once unpacked
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 2**20, 2**14, 10_000_000  # the first two are Excel's own

_NO_WORKBOOK = "not a readable xlsx workbook. Save it as xlsx or CSV."
# In a number format: quoted or escaped text, and what only colours or pads.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[[^\]]*\]|[_*].')


@dataclass(frozen=True, eq=False)
class Grid:
    """A worksheet, or a text file split at one separator. Rows and columns count from 0."""

    rows: list[list[str]]
    name: str = ""
    separator: str = ""
    is_hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    struck_rows: set[int] = field(default_factory=set)

    def unseen(self, rows: Iterable[int], columns: Iterable[int]) -> list[str]:
        """Faults for those of a table's rows and columns that its author may have meant to drop."""
        if self.is_hidden:
            return [f"worksheet '{self.name}' is hidden. Unhide it to use it, or delete it."]
        rows = list(rows)
        letters = [letter(c) for c in columns if any(c in span for span in self.hidden_columns)]
        found: dict[tuple[str, str, str], list] = {
            ("row", "hidden", "Unhide"): [row + 1 for row in rows if row in self.hidden_rows],
            ("column", "hidden", "Unhide"): letters,
            ("row", "struck through", "Restore"): [r + 1 for r in rows if r in self.struck_rows],
        }
        return [
            f"worksheet '{self.name}', {noun}{'s' * (len(labels) > 1)} {first_few(labels)}: "
            f"{state}. {remedy} what should count, and delete the rest."
            for (noun, state, remedy), labels in found.items()
            if labels
        ]


def letter(column: int) -> str:
    return (letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def read_grids(path: Path) -> list[Grid]:
    """A workbook's worksheets, or a text file once for each separator that it may have."""
    if zipfile.is_zipfile(path):
        return _worksheets(path)
    if path.suffix.lower() in (".xlsx", ".xls") and read_bytes(path, MAX_BYTES):
        raise UserError(f"{path}: {_NO_WORKBOOK}")
    text, grids = read_text(path, MAX_BYTES), []
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            grids.append(Grid(list(_within_limits(rows, path)), separator=separator))
        except csv.Error as error:
            raise UserError(f"{path}: cannot read it ({error}).") from error
    return grids


def _worksheets(path: Path) -> list[Grid]:
    from openpyxl import load_workbook

    grids = []
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES)
        # openpyxl warns of styles and extensions that it skips, none of which hold values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            cells = 0
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong extent
                grid = Grid([], sheet.title, is_hidden=sheet.sheet_state != "visible")
                for row in _within_limits(sheet.rows, path, cells):
                    if any(cell.value is not None and cell.font.strike for cell in row):
                        grid.struck_rows.add(len(grid.rows))
                    grid.rows.append([_shown(cell.value, cell.number_format) for cell in row])
                _read_layout(sheet, grid, path)
                cells += len(grid.rows) + sum(map(len, grid.rows))
                grids.append(grid)
    except UserError:
        raise
    except Exception as error:  # Damage shows as errors of zip, zlib, XML or openpyxl.
        raise UserError(f"{path}: {_NO_WORKBOOK}") from error
    return grids


def _shown(value: Any, number_format: str | None) -> str:
    """A number keeps all its digits, and takes the % or the unit that its format shows."""
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds() / 3600:.15g} h"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    positive = (number_format or "").split(";")[0]
    if "%" in _LITERAL.sub("", positive):
        return f"{value * 100:.15g}%"
    if re.fullmatch("00+", positive) and value == int(value):
        return f"{int(value):0{len(positive)}}"
    before, *after = re.split(r"General|[0#?][0#?.,]*(?:E[-+]0+)?", positive, maxsplit=1)
    before, unit = (_LITERAL.sub(r"\1\2", text) for text in (before, "".join(after)))
    return f"{before if after else ''}{value:.15g}{unit}"


def _read_layout(sheet: Any, grid: Grid, path: Path) -> None:
    """Note what is hidden, and give each cell of a merged range its value.

    openpyxl tells of these only if it loads a whole workbook, which no limit could then bound.
    """
    from defusedxml.ElementTree import iterparse
    from openpyxl.utils import range_boundaries

    row, filled, width = 0, 0, max(map(len, grid.rows), default=0)
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            hidden = element.get("hidden") in ("1", "true")
            if tag == "row":
                row = int(element.get("r", row + 1))
                if hidden:
                    grid.hidden_rows.add(row - 1)
            elif tag == "col" and hidden:
                span = range(int(element.get("min")) - 1, int(element.get("max")))
                grid.hidden_columns.append(span)
            elif tag == "mergeCell":
                left, top, right, bottom = range_boundaries(element.get("ref"))
                left, right = (left or 1) - 1, min(right or width, width)
                rows = grid.rows[(top or 1) - 1 : bottom]
                filled += len(rows) * max(right - left, 1)
                _check_limits(path, cells=filled)
                if rows and (value := "".join(rows[0][left : left + 1])):
                    for cells in filter(any, rows):
                        cells += [""] * (right - len(cells))
                        cells[left:right] = [value] * (right - left)
            element.clear()


def _within_limits(rows: Iterable[Sequence], path: Path, earlier_cells: int = 0) -> Iterator[Any]:
    """A few bytes can stand for a far-off cell, so the file's size alone bounds nothing."""
    width = filled = 0
    for number, row in enumerate(rows, 1):
        width, filled = max(width, len(row)), filled + bool(row)
        _check_limits(path, number, width, earlier_cells + width * filled)
        yield row


def _check_limits(path: Path, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or cells > MAX_CELLS:
        raise UserError(
            f"{path}: past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
            f"{MAX_CELLS:,} cells. Copy the table alone to a new file."
        )
