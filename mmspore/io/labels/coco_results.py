"""Predictions in COCO's results format, which knows images and classes by number alone."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from mmspore.io.files import write_json
from mmspore.records import Field, Objects, class_key
from mmspore.records.geometry import box_sizes

from .coco import is_coco


def write_coco_results(
    pairs: Sequence[tuple[Field, Objects]], labels: Path, out: Path, least: float
) -> None:
    """`out` gets the predictions that score `least`, and NAME.labels.json their labels.

    The numbers are those of the COCO file at `labels` that lists these images, if there is one.
    """
    fields = [field for field, _ in pairs]
    images, classes = _numbers(fields, labels)
    results, truths = [], []
    for number, (field, found) in zip(images, pairs, strict=True):
        results += _entries(found, number, classes, least)
        truths += _entries(field.objects, number, classes, least)
    write_json(out, results, indent=None)
    content = dict(
        info={},
        images=[
            dict(id=number, file_name=field.name, width=field.width, height=field.height)
            for number, field in zip(images, fields, strict=True)
        ],
        annotations=[
            dict(entry, id=number, iscrowd=0, area=entry["bbox"][2] * entry["bbox"][3])
            for number, entry in enumerate(truths, 1)
        ],
        categories=[
            dict(id=n, name=name) for n, name in zip(classes, fields[0].classes, strict=True)
        ],
    )
    write_json(out.with_suffix(".labels.json"), content, indent=None)


def _entries(
    objects: Objects, image: Any, classes: Sequence[Any], least: float
) -> list[dict[str, Any]]:
    """A predicted box is listed for each class that it might be, as AP ranks it."""
    boxes = np.hstack([objects.boxes[:, :2], box_sizes(objects.boxes)]).round(3).tolist()
    scores = objects.class_scores
    if scores is None or scores.shape[1] != len(classes):
        scores = np.eye(len(classes))[objects.labels] * objects.scores[:, None]
    entries = []
    for index, label in np.argwhere(scores >= least).tolist():
        entry = dict(image_id=image, category_id=classes[label], bbox=boxes[index])
        if objects.class_scores is not None:
            entry["score"] = float(scores[index, label])
        if objects.keypoints is not None:
            placed = np.isfinite(points := objects.keypoints[index]).all(axis=1)
            entry["keypoints"] = np.c_[np.nan_to_num(points), 2 * placed].ravel().tolist()
            entry["num_keypoints"] = int(placed.sum())
        entries.append(entry)
    return entries


def _numbers(fields: Sequence[Field], labels: Path) -> tuple[list[Any], list[Any]]:
    """Of the images, and of the classes."""
    for path in [labels] if labels.is_file() else sorted(labels.rglob("*.json")):
        if not is_coco(content := _json_or_none(path)):
            continue
        by_name = defaultdict(list)
        for image in content["images"]:
            parts = PureWindowsPath(image["file_name"]).parts
            by_name[parts[-1]].append((parts, image["id"]))
        images = [_number_of(field.path, by_name[field.path.name]) for field in fields]
        if None not in images:
            known = {class_key(each["name"]): each["id"] for each in content["categories"]}
            names = fields[0].classes
            return images, [known.get(class_key(n), -1 - i) for i, n in enumerate(names)]
    return [*range(1, len(fields) + 1)], [*range(1, len(fields[0].classes) + 1)]


def _number_of(path: Path, namesakes: Sequence[tuple[tuple[str, ...], Any]]) -> Any:
    if len(namesakes) > 1:
        namesakes = [each for each in namesakes if path.parts[-len(each[0]) :] == each[0]]
    return namesakes[0][1] if len(namesakes) == 1 else None


def _json_or_none(path: Path) -> Any:
    with suppress(ValueError):  # Reading the labels has already named a damaged file.
        return json.loads(path.read_bytes())
