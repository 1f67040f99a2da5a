"""Fine-tuning a run's model on the fields that a person checked, and judging it on others."""

import json
import math
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.labels.labelme import write_labelme
from mmspore.io.labels.originals import group_copies, join_groups
from mmspore.io.results.store import digest
from mmspore.records import Field
from mmspore.zoo import find_weights

from .edits import Edits, differences
from .run import Run
from .sources import ModelSource

MODELS = "models"
# One to train on, one to pick the checkpoint, and one to judge by.
LEAST_CHECKED = 3
_JUDGED_SHARE, _VALIDATION_SHARE = 0.3, 0.2
_MOST_MINUTES = 600
# What fine-tunes a model, by its task or else by how it takes images.
_CONFIGS = {"germlings": "germling.py", "tiled": "compact_detector.py", "whole": "shipped/rice.py"}


@dataclass(frozen=True)
class Lesson:
    """A mistake is an object that was missed, invented or wrongly called."""

    model: Path
    trained_on: int
    judged_on: int
    objects: int
    mistakes_before: int
    mistakes_after: int
    # What to change in the run's options to measure with it.
    options: dict[str, Any]

    @property
    def is_better(self) -> bool:
        return self.mistakes_after < self.mistakes_before

    def view(self) -> dict[str, Any]:
        counts = {name: value for name, value in vars(self).items() if isinstance(value, int)}
        return counts | dict(model=str(self.model), is_better=self.is_better)


def learn(
    run: Run, minutes: float, step: Callable[[float, float, str], None], stopping: threading.Event
) -> Lesson:
    """Train in another process, into the run's models/. A model that is no better is deleted."""
    if not isinstance(source := run.source, ModelSource):
        raise UserError("These results were counted from label files, so there is no model.")
    if not 0 < minutes <= _MOST_MINUTES:
        raise UserError(f"Give a time of up to {_MOST_MINUTES} minutes.")
    start = _checkpoint(run.options.model or "")
    checked = [run.field(name) for name in run.edit_stamps() if run.edits(name).checked]
    taught_path = run.folder.path / MODELS / "trained_on.json"
    taught = set(json.loads(taught_path.read_bytes()) if taught_path.is_file() else ())
    splits = split_checked(checked, taught, [run.frames_with(f.name)[0] for f in checked])
    folder = run.folder.path / MODELS / time.strftime("%Y%m%d-%H%M%S")
    lesson = None
    try:
        for split in ("train", "val"):
            for field in splits[split]:
                write_labelme(field, folder / "labels" / split / f"{digest(field.name)}.json")
        model = _train(start, folder, run, minutes, step, stopping)
        step(0, 0, "Trying it on fields that it has not seen")
        # A shipped detector brings its keypoint model, which the new one must be given.
        options = dict(model=model, score=None)
        if keypoints := source.model.settings["keypoints"]:
            options["keypoints"] = getattr(run.options, "keypoints", None) or keypoints
        trial = type(run)(replace(run.options, **options))  # type: ignore[arg-type, call-arg]
        judged = splits["test"]
        lesson = Lesson(
            model,
            len(splits["train"]) + len(splits["val"]),
            len(judged),
            sum(len(field.objects) for field in judged),
            _mistakes(run, judged),
            _mistakes(trial, judged),
            options,
        )
    finally:
        if lesson and lesson.is_better:
            taught |= {field.name for field in (*splits["train"], *splits["val"])}
            write_json(taught_path, sorted(taught))
        else:
            shutil.rmtree(folder, ignore_errors=True)
    return lesson


def split_checked(
    fields: Sequence[Field], taught: set[str], series: Sequence[str]
) -> dict[str, list[Field]]:
    """Train, val and test. Copies and `series` stay together, and none of `taught` is in test."""
    groups: dict[int, list[Field]] = {}
    if fields:
        files = [(field.path, field.image.series) for field in fields]
        for field, group in zip(
            fields, join_groups(group_copies(fields).tolist(), files, series), strict=True
        ):
            groups.setdefault(group, []).append(field)
    if len(groups) < LEAST_CHECKED:
        raise UserError(
            f"Mark at least {LEAST_CHECKED} different fields as checked; there are {len(groups)}. "
            "Some are kept back, to test what was learnt."
        )
    order = sorted(groups.values(), key=lambda group: digest(group[0].name))
    unseen = [group for group in order if taught.isdisjoint(field.name for field in group)]
    if not (test := unseen[: math.ceil(_JUDGED_SHARE * len(order))]):
        raise UserError("Check another field first: a model has learnt from all of these.")
    rest = [group for group in order if group not in test]
    held = math.ceil(_VALIDATION_SHARE * len(rest))
    parts = dict(train=rest[held:], val=rest[:held], test=test)
    return {name: [field for group in part for field in group] for name, part in parts.items()}


def _mistakes(run: Run, right: Sequence[Field]) -> int:
    total = 0
    for field in right:
        predicted = run.predicted(field.name)
        # As edits, the right objects take this model's numbering of the classes.
        as_edits = Edits().with_objects(field, replace(field.objects, ids=None))
        found = differences(
            predicted.objects, replace(as_edits, checked=True).over(predicted).objects
        )
        total += found["added"] + found["removed"] + found["called"]
    return total


def _checkpoint(model: str | Path) -> str:
    """An export cannot be trained, but the checkpoint that it was made from may lie beside it."""
    path = find_weights(model, ".pth")
    if path.suffix.lower() != ".onnx":
        return str(model)
    if not path.with_suffix(".pth").is_file():
        raise UserError(f"{path.name} is an export, and cannot learn. Measure with its .pth file.")
    return str(path.with_suffix(".pth"))


def _train(
    start: str,
    folder: Path,
    run: Run,
    minutes: float,
    step: Callable[[float, float, str], None],
    stopping: threading.Event,
) -> Path:
    assert isinstance(run.source, ModelSource)
    spec = run.source.detector
    config = _CONFIGS.get(spec.task) or _CONFIGS[spec.mode]
    command = [sys.executable, "-P", "-m", "mmspore", "train", config]
    command += [f"--data={folder / 'labels'}", f"--work-dir={folder / 'training'}"]
    command += [f"--load-from={start}", f"--minutes={minutes}"]
    command += [f"--germinated={name}" for name in run.source.germinated or ()]
    command += [f"--import={name}" for name in run.options.imports]
    started, log = time.monotonic(), folder / "log.txt"
    with log.open("wb") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        with suppress(psutil.Error):  # The page must stay quick meanwhile.
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if os.name == "nt" else 5)
        while process.poll() is None:
            step(min(time.monotonic() - started, 60 * minutes), 66 * minutes, "Learning")
            if stopping.wait(0.5):
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.Error):
                        each.kill()
                process.wait()
                raise UserError("Learning was stopped.")
    if process.returncode:
        lines = log.read_text(errors="replace").strip().splitlines() or ["it was ended"]
        raise UserError(f"Learning failed: {lines[-1].removeprefix('error: ')}")
    return folder / "training" / "best.pth"
