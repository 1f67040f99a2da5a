"""From a file's grids to one table: its worksheets, its rows of data and its named columns."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError

from .across import replicate_columns, stack_replicates
from .cells import Table, first_few, refuse_faults, tidy
from .grids import Grid, letter, read_grids
from .headers import Header, find_header
from .roles import (
    EXPERIMENT_NAME,
    NOTES,
    SERIAL_NAME,
    STATISTIC_WORD,
    SUM_WORD,
    Known,
    folded,
    is_log_dose,
    names_control,
    role_key,
    split_heading,
)

log = logging.getLogger(__name__)

# No cell of these is a name, so "Mean" or "SD" there can only mark a summary.
_UNNAMED = ("dose", "time", "replicate", "image", "field", "well")


def read_table(
    path: Path,
    required: Sequence[str],
    known: Known,
    values: Sequence[str] = (),
    grids: Sequence[Grid] | None = None,
) -> Table:
    """Read the table whose header holds any of `required`, wherever in the file it starts.

    `known` columns get their names, and the rest keep their headings. Columns with no values are
    dropped. `values` are the measured columns, whose replicates may stand side by side.
    """
    headers = _headers(path, grids or read_grids(path), required, known, values)
    pages = [_read_page(path, header, required, values, len(headers) > 1) for header in headers]
    if not (pages := [page for page in pages if len(page.cells) or page.faults]):
        raise UserError(f"{path}: there are no rows below the header.")
    cells, units, places = (
        pd.concat([getattr(page, part) for page in pages], ignore_index=True).fillna("")
        for part in ("cells", "units", "places")
    )
    faults = [fault for page in pages for fault in page.faults]
    refuse_faults(path, faults)
    if len(pages) > 1:
        cells = _with_worksheets(path, cells, places["worksheet"])
    cells = cells.loc[:, (cells != "").any() | (cells.columns == required[0])]
    if "well" in cells and not cells.get("image", pd.Series()).any():
        cells = cells.drop(columns="image", errors="ignore")
    units = units.reindex(columns=cells.columns, fill_value="")
    return Table(path, cells, units, places, pages[0].separator)


def _headers(
    path: Path, grids: Sequence[Grid], required: Sequence[str], known: Known, values: Sequence[str]
) -> list[Header]:
    """The header of each worksheet that holds a part of the table."""
    found = [header for grid in grids if (header := find_header(grid, required, known))]
    headers = [header for header in found if {*required} & {*header.names}]
    for header in headers or found:
        if "dose" in known and "dose" not in header.names:
            for heading in filter(is_log_dose, header.headings):
                raise UserError(f"{path}: '{heading}' holds logarithms. Give the doses themselves.")
    if not headers:
        best = max(found, key=lambda header: len(header.roles), default=None)
        seen = f" Its headings are {first_few(filter(None, best.headings), 12)}." if best else ""
        wanted = " or ".join(f"'{name}'" for name in required)
        raise UserError(f"{path}: no column is headed {wanted}.{seen}")
    if grids[0].separator:
        return [max(headers, key=lambda header: len(header.roles))]

    def has_values(header: Header) -> bool:
        if not values:
            return len(header.roles) > 1
        keys = {split_heading(name)[0] for name in header.names}
        named = any(split_heading(value)[0] in keys for value in values)
        return named or bool(replicate_columns(header, values))

    headers = [header for header in headers if has_values(header)] or headers
    for grid in grids:
        if any(map(any, grid.rows)) and all(grid is not header.grid for header in headers):
            partial = any(h.grid is grid and len(h.roles) > 2 and has_values(h) for h in found)
            if EXPERIMENT_NAME.fullmatch(folded(grid.name)) or (values and partial):
                raise UserError(
                    f"{path}: worksheet '{grid.name}' lacks the headings of "
                    f"'{headers[0].grid.name}'. Head it likewise, or move it to another file."
                )
            log.info("%s: worksheet '%s' holds no such table, and is not read.", path, grid.name)
    return headers


def _read_page(
    path: Path, header: Header, required: Sequence[str], values: Sequence[str], is_named: bool
) -> Table:
    grid = header.grid
    body = {
        number: [tidy(cell) for cell in row]
        for number, row in enumerate(grid.rows[header.end :], header.end)
        if "".join(row).strip()
    }
    width = max(map(len, body.values()), default=0)
    padded = [row + [""] * (width - len(row)) for row in body.values()]
    cells = pd.DataFrame(padded, list(body), dtype=object)
    page = f"worksheet '{grid.name}', " if is_named else ""
    places = pd.DataFrame(
        {"page": page, "row": cells.index + 1, "worksheet": grid.name}, list(body)
    )
    table = Table(path, cells, pd.DataFrame(), places, grid.separator)
    if not body:
        return table
    if grid.separator:
        _check_separators(table, body, len(header.names))
    cells = _data_rows(table, header)
    cells = cells.loc[:, (cells != "").any()]
    table.faults.extend(grid.unseen(cells.index, cells.columns))
    names = dict(enumerate(header.names))
    if values:
        try:
            cells, stacked = stack_replicates(cells, header, values)
            names |= stacked
        except ValueError as error:
            raise UserError(f"{path}, {page}{error}") from error
    labels = _labels(path, {at: names.get(at, "") for at in cells}, header, values)
    units = {labels[at]: split_heading("".join(header.headings[at : at + 1]))[1] for at in cells}
    cells = cells.rename(columns=labels)
    if required[0] in header.names and required[0] not in cells:
        cells[required[0]] = ""
    units_of_cells = pd.DataFrame(units, cells.index, dtype=object)
    return replace(table, cells=cells, units=units_of_cells, places=places.loc[cells.index])


def _labels(
    path: Path, names: dict[int, str], header: Header, values: Sequence[str]
) -> dict[int, str]:
    """A different name for each column. One with no heading is called by its letter."""
    uses, labels = Counter(names.values()), {}
    for at, name in names.items():
        if uses[name] > 1 and name and (name in header.roles or name in values):
            raise UserError(f"{path}: two columns are headed '{name}'.")
        again = f"{name} ({letter(at)})" if uses[name] > 1 else name
        labels[at] = again if name else f"column {letter(at)}"
    return labels


def _data_rows(table: Table, header: Header) -> pd.DataFrame:
    """The rows without those that sum up others, and without footnotes."""
    cells = table.cells
    names = {at: "".join(header.names[at : at + 1]) for at in cells}
    end = len(cells)
    while end > 1 and len(header.names) > 1 and _is_footnote(cells.iloc[end - 1], header):
        end -= 1
    if end < len(cells):
        log.info("%s, %s: read as a note.", table.path, table.where(cells.index[end:]))
        cells = cells.iloc[:end]
    sure, doubtful, repeats = (pd.Series(False, cells.index) for _ in range(3))
    for at, name in names.items():
        if name not in header.roles and name and role_key(name) not in NOTES and at > 0:
            continue
        words = {cell: folded(cell).rstrip(":.") for cell in cells[at].unique()}
        # "Mean of 3" marks a summary, but a note or a file may well end in "total".
        is_label = name in header.roles and name != "image"
        sums = [
            c for c, w in words.items() if (m := SUM_WORD.fullmatch(w)) and (is_label or not m[1])
        ]
        if sums or name in ("dose", "time", "replicate"):
            sums += [cell for cell, word in words.items() if STATISTIC_WORD.fullmatch(word)]
        if name in _UNNAMED:
            sure |= cells[at].isin(sums)
            repeats |= cells[at] == header.headings[at]
        else:
            doubtful |= cells[at].isin(sums)
    if doubtful.any():
        undosed = (cells[[at for at in cells if names[at] in ("dose", "image")]] == "").any(axis=1)
        closing = doubtful[::-1].cummin()[::-1] & (doubtful.sum() == 1)
        sure |= doubtful & (undosed | closing & (cells.iloc[-1, 0] != cells.iloc[0, 0]))
    table.check(doubtful & ~sure, "may sum up other rows. Delete such rows, or reword them.")
    table.check(
        repeats,
        "the header is repeated. Make one table, with a column such as experiment or compound.",
    )
    if sure.any():
        log.info("%s, %s: left out, as a summary.", table.path, table.where(cells.index[sure]))
    return cells[~sure]


def _is_footnote(row: pd.Series, header: Header) -> bool:
    text, *others = set(row) - {""} or {""}  # a merged cell fills several
    may_be_image = "image" in header.roles and re.fullmatch(r"[\w*?./\\-]+|.*\.\w{2,4}", text)
    return not (others or may_be_image or re.match(r"[-+.,]?\d", text) or names_control(text))


def _with_worksheets(path: Path, cells: pd.DataFrame, worksheets: pd.Series) -> pd.DataFrame:
    """Worksheets are experiments if their names allow it, and otherwise a column of no role."""
    seen: dict[tuple, str] = {}
    for name, part in cells.groupby(worksheets, sort=False):
        if (twin := seen.setdefault(tuple(part.to_numpy().ravel()), str(name))) != name:
            raise UserError(f"{path}: worksheets {twin}, {name} hold the same table. Keep one.")
    names = [folded(name) for name in worksheets.unique()]
    are_experiments = all(EXPERIMENT_NAME.fullmatch(n) or SERIAL_NAME.fullmatch(n) for n in names)
    stated = "experiment" in cells and cells["experiment"].any()
    return cells.assign(
        **{"experiment" if are_experiments and not stated else "worksheet": worksheets}
    )


def _check_separators(table: Table, body: dict[int, list[str]], width: int) -> None:
    separator = table.separator
    # A bare decimal comma shifts the cells after it. A separator that ends every row is harmless.
    usual = min(map(len, body.values()))
    shifted = [n for n, row in body.items() if any(row[width:]) or len(row) > max(width, usual)]
    if shifted:
        table.blame(shifted, f"more cells than headings. Quote values that hold '{separator}'.")
    for number, row in body.items():
        if any(cell.partition("\n")[2].count(separator) >= max(width - 1, 1) for cell in row):
            table.blame([number], "a quotation mark is not closed, and hides the rows below.")
