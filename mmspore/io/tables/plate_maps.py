"""Sample sheets shaped like the plate: a grid of wells for each variable."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mmspore.errors import UserError

from .cells import Table, refuse_faults, tidy
from .grids import Grid
from .headers import find_header
from .roles import SERIAL_NAME, SHEET_COLUMNS, folded, name_columns, role_key, split_heading
from .wells import ROW_LETTERS


class _Map(NamedTuple):
    worksheet: str
    plate: str
    heading: str
    values: dict[str, str]


def read_plate_maps(path: Path, grids: Sequence[Grid]) -> Table | None:
    """A table with a row for each well that any grid fills; None if the file has no such grid."""
    if any(map(_is_list, grids)):
        return None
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


def _is_list(grid: Grid) -> bool:
    """Whether it has a row for each image or well, among which `A` and `1, 2` are only values."""
    header = find_header(grid, ["image", "well"], SHEET_COLUMNS)
    if not header or len(header.roles) < 2 or not header.roles & {"image", "well"}:
        return False
    return all(len(_column_numbers(header.headings, at)) < 2 for at in range(len(header.headings)))


def _maps(path: Path, grid: Grid) -> Iterator[_Map]:
    """Each block that has column numbers along its top, and row letters down its left."""
    numbers = [number for number, row in enumerate(grid.rows) if "".join(row).strip()]
    rows = [[tidy(cell) for cell in grid.rows[number]] for number in numbers]
    plate = ""
    used: set[tuple[int, int]] = set()
    for top, (row, below) in enumerate(pairwise(rows)):
        plate = _plate_named(row) or plate
        for left in range(len(below)):
            if not _letter(below, left) or _letter(row, left):
                continue
            if len(columns := _column_numbers(row, left + 1)) < 2:
                continue
            end = top + 2
            while end < len(rows) and _letter(rows[end], left) > _letter(rows[end - 1], left):
                end += 1
            values = {
                f"{_letter(cells, left)}{number:02}": text
                for cells in rows[top + 1 : end]
                for at, number in columns.items()
                if (text := _cell(cells, at))
            }
            used.update((at, left) for at in range(top + 1, end))
            refuse_faults(path, grid.unseen(numbers[top + 1 : end], columns) if values else [])
            if not (heading := _heading(grid, rows[max(top - 2, 0) : top + 1], left)):
                raise UserError(
                    f"{path}, row {numbers[top] + 1}: this grid of wells has no name. "
                    "Write one, such as dose or compound, in its top left corner."
                )
            yield _Map(grid.name, plate, heading, values)
    for at, row in enumerate(rows if used else ()):
        left = next((left for left, cell in enumerate(row) if cell), 0)
        if _letter(row, left) and any(row[left + 1 :]) and (at, left) not in used:
            raise UserError(
                f"{path}, row {numbers[at] + 1}: these wells are in no grid. A grid has the "
                "numbers of its columns above it, and its rows in order."
            )


def _plate_named(row: list[str]) -> str:
    """The name in a row such as `plate, left` or `Plate 2`."""
    first, *rest = dict.fromkeys(filter(None, row)) or [""]
    if rest:
        return rest[0] if len(rest) == 1 and role_key(first) == "plate" else ""
    return first if re.fullmatch(r"plate\W*(\w*\d\w*|\w)", folded(first)) else ""


def _heading(grid: Grid, rows: list[list[str]], left: int) -> str:
    """The variable is named in the corner, which is in the last of `rows`, or above, or by tab."""
    *above, top = rows
    above = list(takewhile(lambda row: not _letter(row, left), reversed(above)))
    titles = [_cell(row, at) for row in above if not _plate_named(row) for at in (left, left + 1)]
    titles += [] if SERIAL_NAME.fullmatch(folded(grid.name)) else [grid.name]
    titles.sort(key=lambda title: name_columns([title], SHEET_COLUMNS)[0] not in SHEET_COLUMNS)
    labels = ("", "row", "well", "plate", "row_per_column")
    return next((t for t in [_cell(top, left), *titles] if role_key(t) not in labels), "")


def _cell(row: list[str], at: int) -> str:
    return row[at] if at < len(row) else ""


def _letter(row: list[str], at: int) -> str:
    text = _cell(row, at).upper()
    return text if len(text) == 1 and text in ROW_LETTERS else ""


def _column_numbers(row: list[str], start: int) -> dict[int, int]:
    """The positions of the rising numbers from `start` on."""
    numbers: dict[int, int] = {}
    for at in range(start, min(start + 24, len(row))):
        match = re.fullmatch(r"0?(2[0-4]|1\d|[1-9])(?:[.,]0)?", row[at])
        if not match or (numbers and int(match[1]) <= numbers[at - 1]):
            break
        numbers[at] = int(match[1])
    return numbers
