"""The units of doses, times and lengths, as labs spell them."""

import re
import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    """Units of one `kind` convert by the ratio of their sizes."""

    kind: str
    size: float


_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "micro": 1e-6, "n": 1e-9, "p": 1e-12}
_LITRES = {"l": 1, "dl": 0.1, "100ml": 0.1, "ml": 1e-3, "ul": 1e-6}
_SECONDS = {
    1: ("s", "sec", "second", "seconds"),
    60: ("min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours", "hpi"),
    86400: ("d", "day", "days"),
}

# Case is not trusted, so the column decides whether "mm" is millimolar or millimetres.
DOSES = {
    **{f"{prefix}m": Unit("molar", size) for prefix, size in _PREFIXES.items()},
    **{
        f"{prefix}{amount}/{volume}": Unit(kind, size / litres)
        for amount, kind in {"mol": "molar", "g": "mass", "l": "volume"}.items()
        for prefix, size in _PREFIXES.items()
        for volume, litres in _LITRES.items()
    },
    "ppm": Unit("mass", 1e-3),
    "ppb": Unit("mass", 1e-6),
    "%w/v": Unit("mass", 10),
    "%v/v": Unit("volume", 0.01),
}
TIMES = {name: Unit("time", size) for size, names in _SECONDS.items() for name in names}
MICRONS = {"nm": 1e-3, "um": 1, "micron": 1, "microns": 1, "mm": 1e3, "cm": 1e4}
LENGTHS = {
    name + per: Unit("length", size)
    for name, size in MICRONS.items()
    for per in ("", "/px", "/pixel")
}


def find_unit(text: str, units: dict[str, Unit]) -> Unit:
    """A unit that is not among `units` is a kind of its own."""
    return units.get(_key(text), Unit(_key(text), 1))


def is_unit(text: str) -> bool:
    return any(_key(text) in units for units in (DOSES, TIMES, LENGTHS, ["%"]))


def _key(text: str) -> str:
    key = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("−", "-")
    key = re.sub(r"[ .·⋅*]+(\w+)\^?-1$", r"/\1", key.rstrip("."))  # mg L⁻¹
    return re.sub(r"\ba\.?i\b|[ .()\[\]]", "", re.sub(r"[ _]per[ _]|_", "/", key))
