"""A person's changes, as a layer over an image's predictions.

An edit is tied to a place, not to a prediction, so it outlasts a change of model.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import read_text, write_json
from mmspore.io.results.store import digest
from mmspore.records import Field, Objects, class_key, germinated_classes
from mmspore.records.geometry import overlapping_pairs

FORMAT_VERSION = 1
_MAX_BYTES = 200_000_000
# An edit stands for the prediction that it overlaps most, if by this much.
_SAME_SPORE_IOU = 0.4


@dataclass(frozen=True, eq=False)
class Edits:
    """One image's. Rows are only ever added or replaced, so an added spore keeps its id."""

    classes: tuple[str, ...] = ()
    objects: Objects = field(default_factory=lambda: Objects(np.empty((0, 4)), np.empty(0)))
    # (N,) mask of the objects that were taken out.
    removed: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    # A person has vouched for the whole field, so no prediction adds to `objects`.
    checked: bool = False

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

    def with_check(self, predicted: Field) -> Self:
        """With the field as it now stands marked as right."""
        shown = self.over(predicted).objects
        return replace(
            self.with_objects(predicted, replace(shown, ids=shown.numbers)), checked=True
        )

    def _placed(self, predicted: Field) -> Objects:
        """The edits' objects, with the field's classes and ids."""
        under, count = predicted.objects, len(self.objects)
        ids = under.numbers.max(initial=0) + 1 + np.arange(count)
        rows, columns, iou = overlapping_pairs(self.objects.boxes, under.boxes, _SAME_SPORE_IOU)
        taken_rows, taken_columns = set(), set()
        for row, column in np.column_stack([rows, columns])[np.argsort(-iou)].tolist():
            if row not in taken_rows and column not in taken_columns:
                ids[row] = under.numbers[column]
                taken_rows.add(row)
                taken_columns.add(column)
        used = np.unique(self.objects.labels).tolist()
        labels = {label: _same_class(self.classes[label], predicted.classes) for label in used}
        return replace(
            self.objects,
            labels=np.array([labels[label] for label in self.objects.labels.tolist()], int),
            ids=ids,
            by_person=np.ones(count, bool),
        )


def read_edits(path: Path, picture: str) -> Edits:
    """Those in `path`, if they were made on the picture that `picture` is the digest of."""
    try:
        stored = json.loads(read_text(path, _MAX_BYTES))
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path}: made by a newer mmspore; upgrade to open it")
        if stored["picture"] != picture:
            raise UserError(f"{path}: these edits are of another picture. Move the file away.")
        arrays = {
            name: np.array(values, kind).reshape(shape)
            for name, (kind, shape, values) in stored["objects"].items()
        }
        removed = np.array(stored["removed"], bool)
        return Edits(
            tuple(stored["classes"]), Objects.from_arrays(arrays), removed, stored["checked"]
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: cannot read it as edits ({error})") from error


def write_edits(path: Path, picture: str, edits: Edits) -> None:
    arrays = edits.objects.arrays().items()
    content = {
        "format_version": FORMAT_VERSION,
        "picture": picture,
        "classes": edits.classes,
        "checked": edits.checked,
        "removed": edits.removed.tolist(),
        "objects": {name: [a.dtype.name, a.shape, a.ravel().tolist()] for name, a in arrays},
    }
    write_json(path, content, indent=None)


def _same_class(name: str, classes: tuple[str, ...]) -> int:
    """Another model may call germinated spores by another name."""
    keys, meaning = [class_key(each) for each in classes], germinated_classes([name])
    if class_key(name) in keys:
        return keys.index(class_key(name))
    for index, each in enumerate(classes):
        other = germinated_classes([each])
        if meaning is not None and other is not None and bool(meaning) == bool(other):
            return index
    raise UserError(f"edits have the class {name}, but the model has {', '.join(classes)}")
