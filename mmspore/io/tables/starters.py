"""Blank sample sheets: a row for each image, or grids of wells if the images are of a plate."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.files import atomic_path

from .cells import write_table
from .wells import ROW_LETTERS, plate_positions, plate_shape

_COLUMNS = ("experiment", "isolate", "compound", "dose", "unit", "replicate", "time", "um_per_px")
_GRIDS = ("compound", "dose", "unit", "isolate", "experiment", "time")
# Stands for the cell of a well that has images, which is blank but shaded.
_IMAGED = ""


def write_starter_sheet(names: Iterable[str], path: Path) -> None:
    """Write a sheet to fill in: xlsx if `path` ends so, or else CSV."""
    if path.exists():
        raise UserError(f"{path}: exists already. Choose another name for the starter sheet.")
    names = list(names)
    rows = _grids(names) or [["image", *_COLUMNS], *([name] for name in names)]
    if path.suffix.lower() == ".xlsx":
        _write_workbook(rows, path)
    else:
        write_table(pd.DataFrame(zip_longest(*rows), dtype=object).T, path, header=False)


def _grids(names: list[str]) -> list[list]:
    plates = defaultdict(set)
    for position in plate_positions(names).values():
        plates[position.plate].add(position.well)
    rows: list[list] = []
    for plate, wells in plates.items():
        height, width = plate_shape(set().union(*plates.values()))
        columns = range(1, width + 1)
        rows += [["plate", plate]] if plate else []
        for variable in _GRIDS:
            rows.append([variable, *columns])
            for row in ROW_LETTERS[:height]:
                rows.append([row, *(_IMAGED if f"{row}{c:02}" in wells else None for c in columns)])
            rows.append([])
    return rows


def _write_workbook(rows: list[list], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Font, PatternFill

    workbook = Workbook()
    page = workbook.active
    page.title = "samples"
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = page.cell(number, column, value or None)
            if value == _IMAGED:
                cell.fill = PatternFill("solid", fgColor="FFF2CC")
            elif isinstance(value, str):
                cell.data_type = "s"  # a name that starts with = is no formula
            if value and (number == 1 or row[0] in _GRIDS):
                cell.font = Font(bold=True)
    page.column_dimensions["A"].width = max(len(row[0]) for row in rows if row) + 4
    page.freeze_panes = "B2" if rows[0][0] == "image" else None
    with atomic_path(path) as partial:
        workbook.save(partial)
