"""CSV and xlsx tables: read as people save them, written so that spreadsheets open them intact."""

import csv
import io
import logging
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.files import atomic_path, check_size, read_bytes, read_text

log = logging.getLogger(__name__)

MAX_BYTES = 50_000_000  # of a CSV file, or of a workbook once unpacked
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 2**20, 2**14, 10_000_000  # the first two are Excel's own
HEADER_WITHIN_ROWS = 100

_NO_WORKBOOK = "not a readable xlsx workbook. Save it as xlsx or CSV."
_FORMULA = re.compile(r"'*(?![-+][\d.]+$)[=+\-@\t\r]")
_NAME_AND_UNIT = re.compile(r"(.+?)\s*[(\[](.*)[)\]]")
_SPELLED_OUT = str.maketrans({"μ": "u", "/": "_per_", " ": "_", "-": "_"})

Rows = list[list[str]]


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text, indexed by the row numbers that a spreadsheet shows."""

    path: Path
    cells: pd.DataFrame
    # From headings such as "Dose (ppm)".
    units: Mapping[str, str]
    # Empty for a workbook.
    separator: str

    def refuse(self, rows: Iterable[int], cause: str) -> NoReturn:
        numbers = sorted(set(rows))
        label = "rows" if len(numbers) > 1 else "row"
        raise UserError(f"{self.path}, {label} {first_few(numbers)}: {cause}")

    def check(self, faulty: pd.Series, cause: str) -> None:
        if faulty.any():
            self.refuse(faulty.index[faulty], cause)


def first_few(items: Iterable[Any], limit: int = 8) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def folded(text: str) -> str:
    """One form for spellings that differ only in case, width or Unicode composition."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def find_columns(frame: pd.DataFrame, path: Path, names: Sequence[str]) -> list[str]:
    """The headings that `names` stand for, in whatever case they were typed."""
    headings = {folded(heading): heading for heading in frame}
    for name in names:
        if folded(name) not in headings:
            raise UserError(f"{path}: no values under '{name}'. It has {first_few(frame, 20)}.")
    return [headings[folded(name)] for name in names]


def write_table(frame: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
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
            part.to_csv(file, header=number == 0, index=False, lineterminator="\r\n")


def _formatted(numbers: pd.Series) -> pd.Series:
    """A whole column in one formatting call, which is twice as quick as `float_format`."""
    values = numbers.astype(float).tolist()
    texts = ("%.10g\n" * len(values) % tuple(values)).replace("nan", "").split("\n")[:-1]
    return pd.Series(texts, numbers.index, dtype=object)


def _as_text(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else value


def read_table(path: Path, required: Sequence[str], known: Mapping[str, Collection[str]]) -> Table:
    """Read the table whose header holds any of `required`, wherever in the file it starts.

    `known` maps column names to the other headings that they go by. Those columns get their
    names, and the rest keep their headings. Columns with no values are dropped.
    """
    found = []
    for place, separator, rows in _grids(path):
        for number, row in enumerate(rows[:HEADER_WITHIN_ROWS]):
            names, units = _column_names([_tidy(cell) for cell in row], known)
            if set(required) & set(names):
                score = len(set(names) & set(known))
                found.append((score, place, separator, rows, number, names, units))
    if not found:
        raise UserError(f"{path}: no column is headed '{required[0]}'.")
    best, _, separator, rows, number, names, units = max(found, key=lambda header: header[0])
    places = dict.fromkeys(place for score, place, *_ in found if score == best)
    if len(places) > 1:
        raise UserError(f"{path}: worksheets {first_few(places)} each hold a table. Keep one.")
    if twice := {name for name, uses in Counter(names).items() if name and uses > 1}:
        raise UserError(f"{path}: two columns are headed '{min(twice)}'.")

    body = {n: row for n, row in enumerate(rows[number + 1 :], number + 2) if "".join(row).strip()}
    body = {n: [_tidy(cell) for cell in row] for n, row in body.items()}
    if body and folded(next(filter(None, body[max(body)]), "")).rstrip(":") in ("total", "sum"):
        log.info("%s: row %d holds totals, and is left out.", path, body.popitem()[0])
    if not body:
        raise UserError(f"{path}: there are no rows below the header.")
    width = len(names)
    cells = pd.DataFrame(
        [(row + [""] * width)[:width] for row in body.values()], list(body), names, dtype=object
    )
    cells = cells.loc[
        :, (cells.columns != "") & ((cells != "").any() | (cells.columns == required[0]))
    ]
    table = Table(path, cells, units, separator)
    if separator:
        _check_separators(table, body, width)
    return table


def _check_separators(table: Table, body: Mapping[int, list[str]], width: int) -> None:
    separator = table.separator
    # A bare decimal comma shifts the cells after it. A separator that ends every row is harmless.
    usual = min(map(len, body.values()))
    shifted = [n for n, row in body.items() if any(row[width:]) or len(row) > max(width, usual)]
    if shifted:
        table.refuse(shifted, f"more cells than headings. Quote values that hold '{separator}'.")
    for number, row in body.items():
        if any(cell.partition("\n")[2].count(separator) >= max(width - 1, 1) for cell in row):
            table.refuse([number], "a quotation mark is not closed, and hides the rows below.")


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell).replace("\0", "").replace("\xa0", " ").strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _column_names(
    headings: list[str], known: Mapping[str, Collection[str]]
) -> tuple[list[str], dict[str, str]]:
    keys, heading_units = [], []
    for heading in headings:
        match = _NAME_AND_UNIT.fullmatch(unicodedata.normalize("NFKC", heading[:200]))
        name, unit = match.groups() if match else (heading, "")
        keys.append(re.sub("_+", "_", folded(name).rstrip(".:").translate(_SPELLED_OUT)))
        heading_units.append(unit.strip())
    names, units = list(headings), {}
    for name, aliases in known.items():
        spelling = next((key for key in (name, *aliases) if key in keys), None)
        for position, key in enumerate(keys):
            if key == spelling:
                names[position], units[name] = name, heading_units[position]
    return names, units


def _grids(path: Path) -> Iterator[tuple[str, str, Rows]]:
    """Each way to see the file as rows, with its worksheet's name and its separator."""
    if zipfile.is_zipfile(path):
        yield from _worksheets(path)
    elif path.suffix.lower() in (".xlsx", ".xls") and read_bytes(path, MAX_BYTES):
        raise UserError(f"{path}: {_NO_WORKBOOK}")
    else:
        text = read_text(path, MAX_BYTES)
        for separator in ",;\t":
            lines = io.StringIO(text, newline="")
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            try:
                yield "", separator, list(_within_limits(rows, path))
            except csv.Error as error:
                raise UserError(f"{path}: cannot read it ({error}).") from error


def _worksheets(path: Path) -> list[tuple[str, str, Rows]]:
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
                rows = [
                    ["" if cell is None else str(cell) for cell in row]
                    for row in _within_limits(sheet.values, path, cells)
                ]
                cells += len(rows) + sum(map(len, rows))
                grids.append((sheet.title, "", rows))
    except UserError:
        raise
    except Exception as error:  # Damage shows as errors of zip, zlib, XML or openpyxl.
        raise UserError(f"{path}: {_NO_WORKBOOK}") from error
    return grids


def _within_limits(rows: Iterable[list], path: Path, earlier_cells: int = 0) -> Iterator[list]:
    """A few bytes can stand for a far-off cell, so the file's size alone bounds nothing."""
    width = filled = 0
    for number, row in enumerate(rows, 1):
        width, filled = max(width, len(row)), filled + bool(row)
        if number > MAX_ROWS or width > MAX_COLUMNS or earlier_cells + width * filled > MAX_CELLS:
            raise UserError(
                f"{path}: past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
                f"{MAX_CELLS:,} cells. Copy the table alone to a new file."
            )
        yield row
