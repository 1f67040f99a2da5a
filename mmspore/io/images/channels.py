"""Which of a file's channels to measure."""

import re
from pathlib import Path

from mmspore.errors import UserError

from .series import Series

_TRANSMITTED = re.compile(
    r"^(bright|trans|dia|td|ph|pc|phase)$|bright.?field|phase.?contrast|transmi(ssion|tted)"
    r"|(?<![a-z])(bf|dic|tl|ph[1-3]|esid|t.?pmt)(?![a-z])",
    re.IGNORECASE,
)
_MOST_LISTED = 12


def plain_channels(path: Path, series: Series) -> list[int]:
    """The only channel, the only one of transmitted light, or a colour picture's three."""
    names = series.channels
    if len(names) == 1:
        return [0]
    if len(found := [n for n, name in enumerate(names) if _TRANSMITTED.search(name)]) == 1:
        return found
    colours = [name.casefold().rpartition(" ")[2] for name in names]
    for spelling in (["red", "green", "blue"], ["r", "g", "b"]):
        if sorted(colours) == sorted(spelling):
            return [colours.index(colour) for colour in spelling]
    raise UserError(f"{path}: choose one of its channels with --channel: {_listed(series)}")


def chosen_channel(path: Path, series: Series, wanted: str | int | None) -> int | None:
    """By its name, by its number from 1, or by a part of its name. None if there is no choice."""
    if wanted is None or len(series.channels) == 1:
        return None
    key = str(wanted).strip().casefold()
    names = [name.casefold() for name in series.channels]
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    found = [n for n, name in enumerate(names) if key == name]
    if not found and not key.isdecimal():
        found = [n for n, name in enumerate(names) if key in name]
    if len(found) != 1:
        raise UserError(f"--channel {wanted}: the channels of {path} are {_listed(series)}")
    return found[0]


def _listed(series: Series) -> str:
    if len(series.channels) > _MOST_LISTED or not any(series.channels):
        return f"1 to {len(series.channels)}"
    return ", ".join(
        f"{n} ({name})" if name else str(n) for n, name in enumerate(series.channels, 1)
    )
