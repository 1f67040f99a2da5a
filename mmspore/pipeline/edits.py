"""A person's changes, as a layer over an image's predictions.

An edit is tied to a place, not to a prediction, so it outlasts a change of model.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from mmspore.assay.stems import stem_part
from mmspore.errors import UserError
from mmspore.io.files import read_text, write_json
from mmspore.io.results.store import digest
from mmspore.records import Field, Objects, class_key
from mmspore.records.bodies import placed_points
from mmspore.records.classes import are_spores, kind_of
from mmspore.records.geometry import overlapping_pairs

FORMAT_VERSION = 1
MAX_BYTES = 200_000_000
# An edit stands for the prediction that it overlaps most, if by this much.
SAME_SPORE_IOU = 0.4
# In pixels: what saving a file can move a point by, and what counts as drawing it anew.
_ROUNDING, _REDRAWN = 0.05, 1.0


@dataclass(frozen=True, eq=False)
class Edits:
    """One image's. Rows are only ever added or replaced, so an added spore keeps its id."""

    classes: tuple[str, ...] = ()
    objects: Objects = field(default_factory=lambda: Objects(np.empty((0, 4)), np.empty(0)))
    # (N,) mask of the objects that were taken out.
    removed: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    # A person has vouched for the whole field, so no prediction adds to `objects`.
    checked: bool = False
    # The hash of the last label file that was taken in, and the `key` that it led to.
    taken: tuple[str, str] = ("", "")

    @property
    def key(self) -> str:
        arrays = (*self.objects.arrays().values(), self.removed)
        return digest(self.classes, self.checked, *(each.tobytes() for each in arrays))

    def over(self, predicted: Field) -> Field:
        """The field with these edits. An edited spore has the id of the one that it replaces."""
        if not (len(self.objects) or self.checked):
            return predicted
        under = replace(predicted.objects, ids=predicted.objects.numbers)
        own = self._placed(predicted)
        kept = ~np.isin(under.numbers, own.numbers) & (not self.checked)
        objects = Objects.concatenate([under[kept], own[~self.removed]])
        origin = "labelled" if self.checked else predicted.origin
        return replace(predicted, objects=objects[np.argsort(objects.numbers)], origin=origin)

    def with_objects(self, predicted: Field, objects: Objects, removed: bool = False) -> Self:
        """With `objects` set, or removed. They replace those of their `ids`, or else are added."""
        own = self._placed(predicted)
        ids = np.zeros(len(objects), int) if objects.ids is None else objects.ids
        rows = {number: row for row, number in enumerate(own.numbers.tolist())}
        order = list(range(len(own)))
        for row, number in enumerate(ids.tolist(), len(own)):
            if number in rows:
                order[rows[number]] = row
            else:
                order.append(row)
        joined = Objects.concatenate([own, objects])[order]
        return replace(
            self,
            classes=predicted.classes,
            objects=replace(joined, class_scores=None, ids=None, by_person=None, tracks=None),
            removed=np.append(self.removed, np.full(len(objects), removed))[order],
        )

    def with_check(self, predicted: Field, seen: Field | None = None) -> Self:
        """With the field marked as right: as it now stands, or as a person has `seen` it."""
        shown = (seen or self.over(predicted)).objects
        return replace(
            self.with_objects(predicted, replace(shown, ids=shown.numbers)), checked=True
        )

    def with_field(self, predicted: Field, corrected: Field) -> Self:
        """With what differs in a field that was corrected elsewhere, which counts as checked."""
        spores = corrected.objects[are_spores(corrected.classes)[corrected.objects.labels]]
        own = replace(self, objects=spores, classes=corrected.classes)._placed(predicted)
        under = replace(predicted.objects, ids=predicted.objects.numbers)
        rows, columns = paired(own.boxes, under.boxes)
        same = ~_differ(own[rows], under[columns], _ROUNDING)
        same &= abs(own.boxes[rows] - under.boxes[columns]).max(axis=1) <= _ROUNDING
        changed = np.setdiff1d(np.arange(len(own)), rows[same])
        # A spore that the file adds may be among these edits already.
        now, ids = self.over(predicted).objects, np.zeros(len(own), int)
        ids[rows] = under.numbers[columns]
        known_rows, known = paired(own.boxes, now.boxes)
        ids[known_rows] = np.where(ids[known_rows], ids[known_rows], now.numbers[known])
        edits = self.with_objects(predicted, replace(own, ids=ids)[changed])
        if corrected.partial:
            return edits
        gone = np.setdiff1d(np.arange(len(under)), columns)
        return edits.with_objects(predicted, under[gone], removed=True).with_check(predicted)

    def _placed(self, predicted: Field) -> Objects:
        """The edits' objects, with the field's classes and ids."""
        under, count = predicted.objects, len(self.objects)
        ids = under.numbers.max(initial=0) + 1 + np.arange(count)
        rows, columns = paired(self.objects.boxes, under.boxes)
        ids[rows] = under.numbers[columns]
        used = np.unique(self.objects.labels).tolist()
        labels = {label: _same_class(self.classes[label], predicted.classes) for label in used}
        return replace(
            self.objects,
            labels=np.array([labels[label] for label in self.objects.labels.tolist()], int),
            ids=ids,
            by_person=np.ones(count, bool),
        )


def paired(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the boxes in each that are one spore, matched from the best overlap down."""
    rows, columns, iou = overlapping_pairs(first, second, SAME_SPORE_IOU)
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in np.column_stack([rows, columns])[np.argsort(-iou)].tolist():
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)


def differences(predicted: Objects, right: Objects) -> dict[str, int]:
    """How many objects it takes to add, remove, call otherwise or redraw to get to `right`."""
    rows, columns = paired(right.boxes, predicted.boxes)
    called = right.labels[rows] != predicted.labels[columns]
    redrawn = _differ(right[rows], predicted[columns], _REDRAWN) & ~called
    return {
        "added": len(right) - len(rows),
        "removed": len(predicted) - len(rows),
        "called": int(called.sum()),
        "redrawn": int(redrawn.sum()),
    }


def _differ(first: Objects, second: Objects, pixels: float) -> np.ndarray:
    """(N,) whether each pair's classes differ, or their points, tubes or outlines by `pixels`."""
    gaps = abs(np.nan_to_num(placed_points(first)) - np.nan_to_num(placed_points(second)))
    differ = (first.labels != second.labels) | (gaps > pixels).any(axis=(1, 2))
    for part in ("tubes", "contours"):
        lengths = [getattr(getattr(each, part), "lengths", 0) for each in (first, second)]
        differ |= abs(lengths[0] - lengths[1]) > pixels
    return differ


def read_edits(path: Path, picture: str) -> Edits:
    """Those in `path`, if they were made on the picture that `picture` is the digest of."""
    try:
        stored = json.loads(read_text(path, MAX_BYTES))
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path}: made by a newer mmspore; upgrade to open it")
        if stored["picture"] != picture:
            raise UserError(f"{path}: these edits are of another picture. Move the file away.")
        arrays = {
            name: np.array(values, kind).reshape(shape)
            for name, (kind, shape, values) in stored["objects"].items()
        }
        removed = np.array(stored["removed"], bool)
        objects, taken = Objects.from_arrays(arrays), tuple(stored.get("taken", ("", "")))
        return Edits(tuple(stored["classes"]), objects, removed, stored["checked"], taken)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: cannot read it as edits ({error})") from error


def write_edits(path: Path, picture: str, edits: Edits) -> None:
    arrays = edits.objects.arrays().items()
    content = {
        "format_version": FORMAT_VERSION,
        "picture": picture,
        "classes": edits.classes,
        "checked": edits.checked,
        "taken": edits.taken,
        "removed": edits.removed.tolist(),
        "objects": {name: [a.dtype.name, a.shape, a.ravel().tolist()] for name, a in arrays},
    }
    write_json(path, content, indent=None)


def _same_class(name: str, classes: tuple[str, ...]) -> int:
    """Another model may call germinated spores by another name."""
    for likeness in (class_key, kind_of, stem_part):
        alike = [likeness(each) for each in classes]
        if likeness(name) and likeness(name) in alike:
            return alike.index(likeness(name))
    raise UserError(f"edits have the class {name}, but the model has {', '.join(classes)}")
