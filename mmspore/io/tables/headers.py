"""Where a table's header is, and what its one or two rows call each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .cells import tidy
from .grids import Grid
from .roles import Known, folded, is_blank, name_columns, split_heading
from .units import is_unit

HEADER_WITHIN_ROWS = 100

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi")
_REPLICATE = r"(?:replicate|replication|rep|r)[ _.#-]*"
_LABEL = re.compile(rf"(?:{_REPLICATE})?(\d\d?|{'|'.join(_ROMAN)})")
_LABELLED = [
    re.compile(rf"(?P<base>.*?)[ _.(-]*(?<![a-z]){_REPLICATE}(?P<n>\d\d?)\)?"),
    re.compile(rf"{_REPLICATE}(?P<n>\d\d?)[ _.:-]+(?P<base>.+)"),
    re.compile(r"(?P<base>.*?[^\W\d_][)\]]?)[ _.#-]*(?P<n>\d\d?)"),
]
# What a row of units holds under a column that has none.
_NO_UNIT = {"n", "no", "no.", "#", "count", "counts", "number", "spores", "name", "text", "id"}


@dataclass(frozen=True, eq=False)
class Header:
    grid: Grid
    # The first row below it.
    end: int
    headings: list[str]
    # The headings, with those of known columns replaced by their names.
    names: list[str]
    # What stands over each heading, such as the name of a group of columns.
    above: list[str]
    # The known columns that it names.
    roles: set[str]


def find_header(grid: Grid, required: Sequence[str], known: Known) -> Header | None:
    """The row that names the most `known` columns. One that names a `required` one comes first."""
    rows = [[tidy(cell) for cell in row] for row in grid.rows[: HEADER_WITHIN_ROWS + 1]]
    named = [set(name_columns(row, known)) & set(known) for row in rows[:HEADER_WITHIN_ROWS]]
    if not any(named):
        return None
    at = max(range(len(named)), key=lambda n: (bool(named[n] & {*required}), len(named[n])))
    near = [rows[n] if 0 <= n < len(rows) else [] for n in (at - 1, at, at + 1)]
    width = max(map(len, near)) if not grid.separator else len(rows[at])
    above, headings, below = ([*row, *[""] * width][:width] for row in near)
    end = at + 1
    if joined := _joined(headings, below, known):
        lower = name_columns(below, known)
        above = [h if n in known else a for a, h, n in zip(above, headings, lower, strict=True)]
        headings, end = joined, end + 1
    names = name_columns(headings, known)
    return Header(grid, end, headings, names, above, set(names) & set(known))


def replicate_label(text: str) -> int | None:
    """2, for `2`, `II`, `R2` or `Rep 2`."""
    if not (match := _LABEL.fullmatch(folded(text))):
        return None
    return int(match[1]) if match[1].isdigit() else _ROMAN.index(match[1]) + 1


def split_replicate(heading: str) -> tuple[str, int | None]:
    """`germinated` and 2, for `Germinated 2` or `Rep 2 germinated`. The first may be blank."""
    for text in (folded(heading), split_heading(heading)[0]):
        if text in _ROMAN:
            return "", replicate_label(text)
        for pattern in _LABELLED:
            if match := pattern.fullmatch(text):
                return match["base"], int(match["n"])
    return heading, None


def _joined(headings: list[str], below: list[str], known: Known) -> list[str] | None:
    """The headings with the row below them, if that holds units or subheadings and no data."""
    labels = [n for cell in below if (n := replicate_label(cell))]
    are_labels = len(labels) > 1 and labels == list(range(1, len(labels) + 1))
    joined, group = [], ""
    for heading, name, cell in zip(headings, name_columns(headings, known), below, strict=True):
        group, bare = heading or group, cell.strip("()[] ")
        if cell == heading or is_blank(bare) or folded(bare) in _NO_UNIT:
            joined.append(heading)
        elif name == "image":
            return None
        elif (is_unit(bare) or bare != cell) and split_heading(heading)[1] in ("", bare):
            joined.append(heading if split_heading(heading)[1] else f"{group} ({bare})")
        elif name in ("dose", "time"):
            return None
        elif are_labels and (number := replicate_label(cell)):
            of_replicates = split_heading(group)[0].startswith("rep")
            joined.append(f"{'' if of_replicates else group} rep {number}".strip())
        elif name_columns([cell], known)[0] in known:
            joined.append(cell)
        else:
            return None
    return joined if any(below) else None
