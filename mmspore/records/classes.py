"""Class names: when two are the same, and which mean germinated, ungerminated or no spore."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from mmspore.errors import UserError

Kind = Literal["germinated", "ungerminated", "not a spore"]
_NAMES: dict[Kind, str] = {
    "germinated": "ag g germ germinated germinating germling",
    "ungerminated": "ng ug nongerm ungerm notgerminated nongerminated ungerminated nongerminating",
    "not a spore": "debris dirt dust junk bubble airbubble artefact artifact scratch background "
    "notaspore notspore nonspore nospore",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# As in `germinated spores`.
_NOUN = re.compile(r"(spores?|conidi(a|um)|pollen|grains?|s)$")


def class_key(name: str) -> str:
    """Names with one key are one class: case, spaces, hyphens and underscores do not count."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def in_classes(classes: Sequence[str], wanted: Sequence[str] | None) -> np.ndarray:
    """(C,) mask of the `classes` that are among `wanted`. Index it with the objects' labels."""
    keys = {class_key(name) for name in wanted or ()}
    return np.array([class_key(name) in keys for name in classes], bool)


def kind_of(name: str) -> Kind | None:
    """None for a name that does not tell."""
    key = class_key(name)
    return _KINDS.get(key) or _KINDS.get(_NOUN.sub("", key))


def germinated_classes(classes: Sequence[str], named: Sequence[str] = ()) -> tuple[str, ...] | None:
    """The classes that mean germinated, or None where the names do not tell.

    `named` is the user's own choice. Without it every class must be a known whole name, since
    an unknown one could belong on either side of the rate.
    """
    _check_named("--germinated", named, classes)
    kinds = [kind_of(name) for name in classes]
    if not named and (None in kinds or not {"germinated", "ungerminated"} & set(kinds)):
        return None
    chosen = in_classes(classes, named)
    if "ungerminated" not in map(kind_of, named):
        chosen |= [kind == "germinated" for kind in kinds]
    return tuple(name for name, wanted in zip(classes, chosen, strict=True) if wanted)


def _check_named(option: str, named: Sequence[str], classes: Sequence[str]) -> None:
    for name in named:
        if not in_classes(classes, [name]).any():
            raise UserError(f"{option} {name}: no such class among {', '.join(classes)}")
