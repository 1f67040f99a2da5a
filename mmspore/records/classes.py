"""Class names: when two are the same, and which mean germinated."""

import re
from collections.abc import Sequence

import numpy as np

from mmspore.errors import UserError

_GERMINATED = {"ag", "g", "germ", "germinated", "germinating", "germinatedspore"}
_UNGERMINATED = {
    "ng",
    "nongerm",
    "notgerminated",
    "nongerminated",
    "ungerminated",
    "ungerminatedspore",
    "nongerminatedspore",
}


def class_key(name: str) -> str:
    """Names with one key are one class: case, spaces, hyphens and underscores do not count."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def in_classes(classes: Sequence[str], wanted: Sequence[str] | None) -> np.ndarray:
    """(C,) mask of the `classes` that are among `wanted`. Index it with the objects' labels."""
    keys = {class_key(name) for name in wanted or ()}
    return np.array([class_key(name) in keys for name in classes], bool)


def germinated_classes(classes: Sequence[str], named: Sequence[str] = ()) -> tuple[str, ...] | None:
    """The classes that mean germinated, or None where the names do not tell.

    `named` is the user's own choice. Without it every class must be a known whole name, since
    an unknown one, such as debris, could belong on either side of the rate.
    """
    keys = [class_key(name) for name in classes]
    wanted = {class_key(name) for name in named} or _GERMINATED
    for name in named:
        if class_key(name) not in keys:
            raise UserError(f"--germinated {name}: no such class among {', '.join(classes)}")
    if not named and not (keys and set(keys) <= _GERMINATED | _UNGERMINATED):
        return None
    return tuple(name for name, key in zip(classes, keys, strict=True) if key in wanted)
