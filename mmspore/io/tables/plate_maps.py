"""Sample sheets shaped like the plate: a grid of wells for each variable."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmspore.errors import UserError

from .cells import Table, refuse_faults, tidy
from .grids import Grid
from .roles import SERIAL_NAME, SHEET_COLUMNS, folded, name_columns, role_key, split_heading
from .wells import ROW_LETTERS


class _Map(NamedTuple):
    worksheet: str
    plate: str
    heading: str
    values: dict[str, str]


def read_plate_maps(path: Path, grids: Sequence[Grid]) -> Table | None:
    """A table with a row for each well that any grid fills; None if the file has no such grid."""
    found = [(grid, list(_maps(path, grid))) for grid in grids]
    if grids[0].separator:
        found = [max(found, key=lambda each: len(each[1]))]
    if not (maps := [each for _, some in found for each in some]):
        return None
    names = name_columns([each.heading for each in maps], SHEET_COLUMNS)
    if max(Counter(zip(names, (each.plate for each in maps), strict=True)).values()) > 1:
        maps = [each._replace(plate=each.plate or each.worksheet) for each in maps]
    cells: dict[tuple[str, str], dict[str, str]] = {}
    units: dict[tuple[str, str], dict[str, str]] = {}
    for name, each in zip(names, maps, strict=True):
        for well, value in each.values.items():
            row = cells.setdefault((each.plate, well), {"plate": each.plate, "well": well})
            if name in row:
                raise UserError(
                    f"{path}: two grids give the {name} of well {well}. If they are of two "
                    "plates, put a row with 'plate' and its name above each plate's grids."
                )
            row[name] = value
            units.setdefault((each.plate, well), {})[name] = split_heading(each.heading)[1]
    if not cells:
        raise UserError(f"{path}: its grids are empty. Fill them in, and save it.")
    keys = sorted(cells)
    frame = pd.DataFrame([cells[key] for key in keys], dtype=object).fillna("")
    frame = frame.loc[:, (frame != "").any()]
    unit_frame = pd.DataFrame([units[key] for key in keys], columns=frame.columns, dtype=object)
    places = pd.DataFrame(
        [(plate and f"plate '{plate}', ", well) for plate, well in keys], columns=["page", "row"]
    )
    return Table(path, frame, unit_frame.fillna(""), places, found[0][0].separator, "well")


def _maps(path: Path, grid: Grid) -> Iterator[_Map]:
    """Each block that has column numbers along its top, and row letters down its left."""
    plate = ""
    for top, row in enumerate(grid.rows[:-1]):
        texts = [tidy(cell) for cell in dict.fromkeys(row) if cell.strip()]
        if len(texts) == 2 and role_key(texts[0]) == "plate":
            plate = texts[1]
        elif len(texts) == 1 and re.fullmatch(r"plate\W*\w+", folded(texts[0])):
            plate = texts[0] if re.search(r"\d|\b\w$", texts[0]) else plate
        for left, cell in enumerate(grid.rows[top + 1]):
            if len(cell.strip()) != 1 or _row_letter(grid, top, left):
                continue
            if len(columns := _column_numbers(row, left + 1)) < 2:
                continue
            rows = {}
            while letter := _row_letter(grid, top + 1 + len(rows), left):
                rows[top + 1 + len(rows)] = letter
            if not rows or "".join(rows.values()) not in ROW_LETTERS:
                continue
            values = {
                f"{letter}{number:02}": text
                for at, letter in rows.items()
                for column, number in columns.items()
                if (text := _cell(grid, at, column))
            }
            refuse_faults(path, grid.unseen(rows, columns) if values else [])
            yield _Map(grid.name, plate, _heading(path, grid, top, left), values)


def _heading(path: Path, grid: Grid, top: int, left: int) -> str:
    """The variable is named in the grid's corner, above the grid, or by the worksheet."""
    above = [_cell(grid, row, left + step) for row in (top - 1, top - 2) for step in (0, 1)]
    if _row_letter(grid, top - 2, left) or _row_letter(grid, top - 1, left):
        above = [] if _row_letter(grid, top - 1, left) else above[:2]
    page = "" if SERIAL_NAME.fullmatch(folded(grid.name)) else grid.name
    titles = [_cell(grid, top, left), *above, page]
    titles = [
        t for t in titles if role_key(t) not in ("", "row", "well", "plate", "row_per_column")
    ]
    known = [t for t in titles if name_columns([t, "dose"], SHEET_COLUMNS)[0] in SHEET_COLUMNS]
    if not titles:
        raise UserError(
            f"{path}, row {top + 1}: this grid of wells has no name. "
            "Write one, such as dose or compound, in its top left corner."
        )
    return titles[0] if titles[0] == _cell(grid, top, left) else (known or titles)[0]


def _cell(grid: Grid, row: int, column: int) -> str:
    inside = 0 <= row < len(grid.rows) and column < len(grid.rows[row])
    return tidy(grid.rows[row][column]) if inside else ""


def _row_letter(grid: Grid, row: int, column: int) -> str:
    text = _cell(grid, row, column).upper()
    return text if len(text) == 1 and text in ROW_LETTERS else ""


def _column_numbers(row: list[str], start: int) -> dict[int, int]:
    """The positions of the consecutive numbers from `start` on."""
    numbers: dict[int, int] = {}
    for at in range(start, min(start + 24, len(row))):
        match = re.fullmatch(r"0?(2[0-4]|1\d|[1-9])(?:[.,]0)?", tidy(row[at]))
        if not match or (numbers and int(match[1]) != numbers[at - 1] + 1):
            break
        numbers[at] = int(match[1])
    return numbers
