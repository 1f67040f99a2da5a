"""Class names: when two are the same, and which mean germinated, ungerminated or no spore."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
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


def are_spores(classes: Sequence[str], ignored: Sequence[str] = ()) -> np.ndarray:
    """(C,) mask of the classes that are neither `ignored` nor called debris or the like."""
    is_spore = np.array([kind_of(name) != "not a spore" for name in classes], bool)
    return is_spore & ~in_classes(classes, ignored)


@dataclass(frozen=True)
class Meanings:
    """What the user has said of classes whose names do not tell."""

    germinated: Sequence[str] = ()
    ungerminated: Sequence[str] = ()
    ignored: Sequence[str] = ()

    def germinated_of(
        self, classes: Sequence[str], earlier: Sequence[str] | None = None
    ) -> tuple[str, ...] | None:
        """`earlier` are those that a model or an earlier run took for germinated."""
        _check_named("--ungerminated", self.ungerminated, classes)
        _check_named("--ignore", self.ignored, classes)
        is_open = ~in_classes(classes, [*self.ungerminated, *self.ignored])
        others = [name for name, left in zip(classes, is_open, strict=True) if left]
        named = self.germinated or [name for name in earlier or () if name in others]
        return germinated_classes(others, named)

    def describe(self, classes: Sequence[str], germinated: Sequence[str] | None) -> str:
        """Which class counts as what. One that could be either is refused."""
        spores = np.compress(are_spores(classes, self.ignored), classes).tolist()
        left_out = [name for name in classes if name not in spores]
        ending = f" Not spores: {', '.join(left_out)}." if left_out else ""
        if germinated is None and len(spores) < 2:
            kind = f"one class, {spores[0]}" if spores else "no class of spore"
            return f"There is {kind}, so spores are counted and the rate is blank.{ending}"
        others = [name for name in spores if name not in (germinated or ())]
        unknown = [n for n in others if not (kind_of(n) or in_classes([n], self.ungerminated)[0])]
        if germinated is None and len(unknown) == len(spores):
            raise UserError(
                f"which of the classes {', '.join(spores)} means germinated? Say --germinated NAME."
            )
        # Once the germinated are named, one other class can only be the ungerminated.
        if germinated is None or (unknown and len(others) > 1):
            raise UserError(
                f"what does the class {', '.join(unknown or others)} mean? Say --germinated NAME, "
                "--ungerminated NAME, or --ignore NAME if it is not a spore."
            )
        sides = (", ".join(names) or "no class" for names in (germinated, others))
        return "Germinated: {}. Not germinated: {}.".format(*sides) + ending


def _check_named(option: str, named: Sequence[str], classes: Sequence[str]) -> None:
    for name in named:
        if not in_classes(classes, [name]).any():
            raise UserError(f"{option} {name}: no such class among {', '.join(classes)}")
