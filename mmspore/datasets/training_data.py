"""The labelled fields that a config's `data` names, read once and split."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mmspore import __version__
from mmspore.errors import UserError
from mmspore.io.files import PARTIAL
from mmspore.io.labels import LabelledSet, read_labels
from mmspore.io.labels.folds import split_for_fold
from mmspore.io.labels.splits import TooFewToSplit, hold_out_val, split_fields
from mmspore.io.results.store import digest
from mmspore.records import Field, class_key

log = logging.getLogger(__name__)
DATA_FOLDER = Path("data")
# In place of a split's name: every image.
ALL = "all"
# With `data.hold_out`, this part of train picks the checkpoint and threshold, in place of val.
HELD_OUT = "held_out"


@dataclass(frozen=True)
class TrainingData:
    name: str
    classes: tuple[str, ...]
    splits: Mapping[str, tuple[Field, ...]]
    simulated: bool
    # Whether the data names its splits itself.
    declares_splits: bool = False
    # For a set that is too small, which is then all test.
    why_not_split: str | None = None

    def fields(self, split: str, classes: Sequence[str]) -> list[Field]:
        """A split, with its labels renumbered to match `classes` by name."""
        numbers = {class_key(name): number for number, name in enumerate(classes)}
        lookup = np.array([numbers.get(class_key(name), -1) for name in self.classes], int)
        if (lookup < 0).any():
            raise UserError(
                f"{self.name} has the classes {', '.join(self.classes)}, "
                f"but the model has {', '.join(classes)}"
            )
        parts = self.splits.values() if split == ALL else [self.splits.get(split, ())]
        return [
            replace(
                field,
                classes=tuple(classes),
                objects=replace(field.objects, labels=lookup[field.objects.labels]),
            )
            for field in chain(*parts)
        ]


def load_training_data(data: Mapping[str, Any]) -> TrainingData:
    """`data` has `path` or else `simulated`, and may have `group_by`, `samples` and `hold_out`.

    `fold=(i, k)` tests on part i of k, from 0, in place of the data's own split.
    """
    if not (data.get("path") or data.get("simulated")):
        raise UserError("this config names no simulated set; give your labels with --data")
    path = Path(data["path"]) if data.get("path") else ensure_simulated(data["simulated"])
    choices = bool(data.get("hold_out")), tuple(data.get("fold") or ())
    return _read(path.resolve(), data.get("group_by"), data.get("samples"), *choices)


def forget_sources() -> None:
    """A new run must see labels that changed since the last one in this process."""
    _read.cache_clear()


def ensure_simulated(options: Mapping[str, Any]) -> Path:
    """The folder of a simulated set, which is drawn on first use."""
    key = digest(__version__, sorted(options.items()))[:8]
    folder = DATA_FOLDER / f"simulated-{options['kind']}-{key}"
    if not folder.is_dir():
        from mmspore.simulation.sets import write_simulated

        log.info("Drawing %d simulated images in %s", options["images"], folder)
        DATA_FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DATA_FOLDER, prefix=PARTIAL) as partial:
            write_simulated(out=Path(partial, "set"), **options)
            if not folder.is_dir():  # another run may have drawn the same set meanwhile
                Path(partial, "set").rename(folder)
    return folder


@lru_cache(maxsize=2)
def _read(
    path: Path, group_by: str | None, samples: str | None, hold_out: bool, fold: tuple[int, ...]
) -> TrainingData:
    labelled = _without_unreviewed(read_labels(path))
    # Kept apart from the data, which may be read-only, and from any one run's work dir.
    saved_at = DATA_FOLDER / "splits" / f"{path.stem}-{digest(str(path), group_by)[:8]}.json"
    sheet = Path(samples) if samples else None
    refusal = None
    if fold:
        splits = split_for_fold(labelled, fold[0], fold[1], group_by, sheet)
    else:
        try:
            splits = split_fields(labelled, saved_at, group_by, sheet=sheet)
        except TooFewToSplit as error:
            splits, refusal = dict(labelled.splits) or {"test": labelled.fields}, str(error)
    if hold_out and "train" in splits and not fold:
        parts = hold_out_val(labelled, splits["train"], group_by, sheet)
        splits |= {"train": parts["train"], HELD_OUT: parts["val"]}
    log.info("%s: %s", path, ", ".join(f"{len(v)} {k} images" for k, v in splits.items()))
    simulated = all(field.origin == "simulated" for field in labelled.fields)
    return TrainingData(
        path.name, labelled.classes, splits, simulated, bool(labelled.splits), refusal
    )


def _without_unreviewed(labelled: LabelledSet) -> LabelledSet:
    """Predictions that nobody reviewed would teach a model its own mistakes."""

    def reviewed(fields: tuple[Field, ...]) -> tuple[Field, ...]:
        return tuple(field for field in fields if field.origin != "predicted")

    kept = reviewed(labelled.fields)
    if not (unreviewed := len(labelled.fields) - len(kept)):
        return labelled
    if not kept:
        raise UserError(
            f"{labelled.root}: holds only predictions that nobody has reviewed.\n"
            "Correct some, or mark them as reviewed."
        )
    log.info("Left out %d images whose predictions nobody reviewed", unreviewed)
    splits = {name: reviewed(fields) for name, fields in labelled.splits.items()}
    return replace(labelled, fields=kept, splits=splits)
