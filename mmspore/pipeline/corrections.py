"""What a person can do to a field. Each change is saved as it is made, and can be undone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from mmspore.errors import UserError
from mmspore.io.files import write_bytes, writing
from mmspore.io.results.folder import EDITS
from mmspore.records import Field, Objects, in_classes
from mmspore.records.geometry import box_sizes, clip_boxes

from .edits import Edits
from .run import Run
from .sources import Pixels
from .tube_edits import with_tube, without_tubes

_MOST_UNDONE = 200
_LEAST_SIDE = 2


class Corrections:
    """Changes are made to the edits on disk, under a lock, so none is lost to another window."""

    def __init__(self, run: Run, pixels: Callable[[str], Pixels]) -> None:
        self._run, self._pixels = run, pixels
        # Each file has an image's name on its first line, then its edits as they were.
        self._history = run.folder.private / "history"

    def shown(self, name: str) -> Field:
        """The field that a person is correcting."""
        self._run.refresh(name)
        return self._run.field(name, self._pixels(name))

    def set_class(self, name: str, number: int, label: int | None = None) -> None:
        """Without `label`, the spore is confirmed as it is."""
        with self._editing(name) as (field, save):
            spore = _numbered(field, number)
            save(spore if label is None else replace(spore, labels=_checked(label, field)))

    def remove(self, name: str, number: int) -> None:
        with self._editing(name) as (field, save):
            save(_numbered(field, number), removed=True)

    def add(self, name: str, corners: np.ndarray, label: int) -> int:
        """Two corners give a box, and one point a box of the usual size. Returns its number."""
        with self._editing(name) as (field, save):
            if len(corners) == 1:
                alike = field.objects.boxes[field.objects.labels == label]
                if not len(boxes := alike if len(alike) else field.objects.boxes):
                    raise UserError("Drag a box round the first one, to show its size.")
                corners = corners + np.median(box_sizes(boxes)) * np.array([[-0.5], [0.5]])
            box = clip_boxes(np.sort(corners, axis=0).ravel(), field.width, field.height).round(2)
            if box_sizes(box).min() < _LEAST_SIDE:
                raise UserError("That box is too small, or lies outside the picture.")
            save(Objects(box, _checked(label, field)))
            now = self.shown(name).objects
            return int(now.numbers[(now.boxes == box).all(axis=1)][-1])

    def draw_tube(self, name: str, number: int, line: np.ndarray, another: bool = False) -> None:
        """One point is the tube's tip, and more are its course. The spore becomes germinated."""
        with self._editing(name) as (field, save):
            if not (self._run.source.has_points and self._run.source.germinated):
                raise UserError("This run measures no tubes.")
            line = line.clip(0, [field.width, field.height])
            spore = with_tube(_numbered(field, number), line, self._pixels(name), another)
            germinated = in_classes(field.classes, self._run.source.germinated)
            save(
                spore
                if germinated[spore.labels]
                else replace(spore, labels=np.flatnonzero(germinated)[:1])
            )

    def clear_tubes(self, name: str, number: int) -> None:
        with self._editing(name) as (field, save):
            save(without_tubes(_numbered(field, number)))

    def check(self, name: str, checked: bool) -> None:
        with self._locked():
            edits = self._run.edits(name)
            predicted = self._run.predicted(name, self._pixels(name))
            self._save(
                name,
                edits.with_check(predicted, self.shown(name))
                if checked
                else replace(edits, checked=False),
            )

    @property
    def can_undo(self) -> bool:
        return bool(self._steps())

    def undo(self) -> str:
        """Take back the last change, in whichever image. Returns that image's name."""
        with self._locked():
            if not (steps := self._steps()):
                raise UserError("There is nothing to undo.")
            first_line, _, content = steps[-1].read_bytes().partition(b"\n")
            name = first_line.decode("unicode_escape")
            if name not in self._run.source.images:
                steps[-1].unlink()
                raise UserError(f"{name} is no longer part of this run.")
            if content:
                write_bytes(self._run.edits_path(name), content)
            else:
                self._run.save_edits(name, Edits())
            steps[-1].unlink()
            return name

    @contextmanager
    def _editing(self, name: str) -> Iterator[tuple[Field, Callable[..., None]]]:
        with self._locked():
            edits = self._run.edits(name)
            predicted = self._run.predicted(name, self._pixels(name))

            def save(objects: Objects, removed: bool = False) -> None:
                self._save(name, edits.with_objects(predicted, objects, removed))

            yield self.shown(name), save

    def _save(self, name: str, edits: Edits) -> None:
        # The past goes first: a kill between the two leaves an undo that changes nothing.
        path, steps = self._run.edits_path(name), self._steps()
        before = path.read_bytes() if path.is_file() else b""
        step = self._history / f"{int(steps[-1].name) + 1 if steps else 0:09}"
        write_bytes(step, name.encode("unicode_escape") + b"\n" + before)
        self._run.save_edits(name, edits)
        for old in steps[:-_MOST_UNDONE]:
            old.unlink()

    def _steps(self) -> list[Path]:
        return sorted(self._history.glob("[0-9]*"))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with writing(self._run.folder.path / EDITS), FileLock(f"{self._history}.lock"):
            yield


def _numbered(field: Field, number: int) -> Objects:
    objects = replace(field.objects, ids=field.objects.numbers)
    if not len(found := objects[objects.numbers == number]):
        raise UserError(f"Number {number} is no longer in {field.name}.")
    return found


def _checked(label: int, field: Field) -> np.ndarray:
    if not 0 <= label < len(field.classes):
        raise UserError(f"{field.name} has no class number {label}.")
    return np.array([label])
