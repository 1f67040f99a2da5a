"""The wells of a plate, as sheets and the names of images spell them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .cells import first_few, folded

ROW_LETTERS = "ABCDEFGHIJKLMNOP"
# Rows and columns of plates with 6 to 384 wells.
PLATE_SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24))

_COLUMN = r"0{0,2}(2[0-4]|1\d|[1-9])(?!\d)"
_START = r"(?<![^\W_])"
# Surest first: `Well B3`, `r02c03`, `B03` or `B - 3`, and `b03`.
_SPELLINGS = [
    re.compile(rf"(?i)(?<![a-z])well[ _-]*([a-p])[ _-]*{_COLUMN}"),
    re.compile(rf"{_START}r(0[1-9]|1[0-6])c{_COLUMN}"),
    re.compile(rf"{_START}([A-P])(?: ?- ?)?{_COLUMN}(?![^\W\d_]{{2}})"),
    re.compile(rf"{_START}([a-p]){_COLUMN}(?![^\W\d_]{{2}})"),
]


class Position(NamedTuple):
    """`plate` is what comes before the well in the image's name, if that tells plates apart."""

    plate: str
    well: str


def well_name(text: str) -> str | None:
    """`B03`, for `b3`, `B-03` or `Well B3`."""
    match = re.fullmatch(rf"(?:well)?[ _-]*([a-p])[ _/:-]*{_COLUMN}", folded(text))
    return _well(match) if match else None


def plate_shape(wells: Iterable[str]) -> tuple[int, int]:
    """The rows and columns of the smallest plate that has these wells."""
    wells = list(wells)
    rows, columns = max(ROW_LETTERS.index(w[0]) for w in wells), max(int(w[1:]) for w in wells)
    return next(shape for shape in PLATE_SHAPES if rows < shape[0] and columns <= shape[1])


def find_wells(names: Iterable[str]) -> dict[str, Position]:
    """The position of each image whose name has a well. ValueError if that is not plain."""
    names = list(names)
    by_spelling = [
        {name: found for name in names if (found := list(spelling.finditer(name)))}
        for spelling in _SPELLINGS
    ]
    # `F01` may be a field and `B05` an isolate, so the names are judged together. The well is the
    # part whose letter varies, or else the only part that varies at all.
    parts = [
        {name: found[at] for name, found in matches.items() if at < len(found)}
        for matches in by_spelling[2:]
        for at in range(max(map(len, matches.values()), default=0))
    ]
    labelled = [{n: found[-1] for n, found in each.items()} for each in by_spelling[:2] if each]
    lettered = [part for part in parts if len({match[1] for match in part.values()}) > 1]
    varying = [part for part in parts if len(set(map(_well, part.values()))) > 1]
    capitals = [part for part in varying if all(match[1].isupper() for match in part.values())]
    if not (best := labelled[:1] or lettered or capitals or varying or parts):
        return {}
    if len(best) > 1:
        name = next(iter(best[-1]))
        wells = first_few(part[name][0] for part in best if name in part)
        raise ValueError(f"cannot tell which part of {name} is the well ({wells}).")
    return _positions(best[0])


def plate_positions(names: Iterable[str]) -> dict[str, Position]:
    """As `find_wells`, but empty unless the images plainly come from a plate."""
    names = list(names)
    try:
        positions = find_wells(names)
    except ValueError:
        return {}
    wells = {position.well for position in positions.values()}
    spread = len({well[0] for well in wells}) > 1 and len({well[1:] for well in wells}) > 1
    return positions if spread and len(positions) == len(names) else {}


def _well(match: re.Match) -> str:
    row = ROW_LETTERS[int(match[1]) - 1] if match[1].isdigit() else match[1].upper()
    return f"{row}{int(match[2]):02}"


def _positions(matches: dict[str, re.Match]) -> dict[str, Position]:
    wells = {name: _well(match) for name, match in matches.items()}
    starts = {name: name[: match.start()] for name, match in matches.items()}
    wells_of: dict[str, set[str]] = {}
    for name, start in starts.items():
        wells_of.setdefault(start, set()).add(wells[name])
    # A start that belongs to one well is a serial number or a clock time.
    plates = {
        name: (start if len(wells_of[start]) > 1 else start.rpartition("/")[0]).strip(" _-/")
        for name, start in starts.items()
    }
    # Folders of rows, or of treatments, are one plate as long as no well is in two of them.
    is_one = len(set(zip(plates.values(), wells.values(), strict=True))) == len(set(wells.values()))
    return {name: Position("" if is_one else plates[name], wells[name]) for name in matches}
