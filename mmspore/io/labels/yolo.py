"""YOLO: one text file an image, with class names and splits in data.yaml or classes.txt."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmspore.errors import UserError
from mmspore.io.files import write_bytes
from mmspore.records import KEYPOINT_NAMES, Field
from mmspore.records.geometry import box_centres, box_sizes

from .annotations import Annotation, Reading, Shape, read_label_lines
from .layout import Layout
from .yolo_config import NAME_LISTS, YAML, RowFormat, YoloConfig

_ROW = re.compile(r"\d+(\.0*)?([\s,]+[-+.\deE]+){4}")


def read_yolo(layout: Layout) -> Reading:
    reading = Reading()
    if layout.with_suffix(".txt", *YAML):
        with reading.skipping_if_bad(layout.path):
            _read_files(layout, YoloConfig(layout, reading.faults), reading)
    return reading


def _read_files(layout: Layout, config: YoloConfig, into: Reading) -> None:
    doubts = set()
    for source in layout.with_suffix(".txt"):
        if source.name.casefold() in NAME_LISTS:
            continue
        with into.skipping_if_bad(source):
            try:
                image = layout.image_for(source, source.stem)
            except UserError:
                # Notes and lists of images are text files too.
                if any(map(_ROW.match, read_label_lines(source)[:1])):
                    raise
                continue
            rows = config.row_format(source.parent)
            if not rows.names:
                doubts.add("no data.yaml or classes.txt names the classes, so they go by number")
            if rows.point_shape and rows.point_shape[0] != len(KEYPOINT_NAMES):
                doubts.add("kpt_shape is not the four points of a spore, so only boxes are read")
            into.annotations.append(
                Annotation(
                    source,
                    image,
                    _read_rows(source, rows),
                    relative=True,
                    classes=tuple(rows.names.values()),
                    split=config.split_of(image),
                )
            )
    into.faults += [f"{layout.root}: {doubt}" for doubt in sorted(doubts)]


def write_yolo(splits: Mapping[str, Sequence[Field]], out: Path) -> None:
    """Labels and data.yaml for fields whose images lie below `out`, in `images` folders."""
    fields = [each for part in splits.values() for each in part]
    for each in fields:
        parts = list(each.path.relative_to(out).parts)
        parts[parts.index("images")] = "labels"
        write_bytes(out.joinpath(*parts).with_suffix(".txt"), _rows(each).encode())
    content: dict[str, Any] = {split: f"{split}/images" for split in splits if split}
    content["names"] = list(fields[0].classes)
    if fields[0].objects.keypoints is not None:
        content["kpt_shape"] = [len(KEYPOINT_NAMES), 3]
        content["flip_idx"] = list(range(len(KEYPOINT_NAMES)))
    text = yaml.safe_dump(content, allow_unicode=True, sort_keys=False, default_flow_style=None)
    write_bytes(out / "data.yaml", text.encode())


def _rows(each: Field) -> str:
    objects, size, rows = each.objects, np.array([each.width, each.height]), []
    for index, box in enumerate(objects.boxes):
        values = [*box_centres(box) / size, *box_sizes(box) / size]
        if objects.keypoints is not None:
            for point in objects.keypoints[index]:
                values += [*point / size, 2] if np.isfinite(point).all() else [0, 0, 0]
        elif objects.contours is not None and len(objects.contours[index]):
            values = list((objects.contours[index] / size).ravel())
        rows.append(" ".join([str(objects.labels[index]), *(f"{v:.8g}" for v in values)]) + "\n")
    return "".join(rows)


def _read_rows(source: Path, rows: RowFormat) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_label_lines(source), start=1):
        if not line or line.startswith("#"):
            continue
        # Between spaces, a comma is a decimal comma; without spaces it is the separator.
        words = line.replace(",", ".").split() if " " in line or "\t" in line else line.split(",")
        try:
            shapes.append(_read_row([float(word.rstrip(".")) for word in words], rows))
        except ValueError as error:
            raise UserError(f"{source}, line {number}: {error}") from error
    return shapes


def _read_row(row: list[float], rows: RowFormat) -> Shape:
    names, point_shape = rows.names, rows.point_shape
    index, *values = row
    if not index.is_integer() or index < 0 or (names and index not in names):
        raise ValueError(f"class {index:g} is not among the {len(names)} that are named")
    label = names.get(int(index), str(int(index)))
    if point_shape is None and len(values) == 16 and set(values[6::3]) <= {0, 1, 2}:
        point_shape = (4, 3)
    has_points = point_shape is not None and len(values) == 4 + point_shape[0] * point_shape[1]
    # A fifth value is a prediction's score.
    if has_points or len(values) in (4, 5):
        x, y, width, height = values[:4]
        shape = Shape.around(
            label, [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
        )
    elif len(values) >= 6 and len(values) % 2 == 0:
        shape = Shape.around(label, values[::2], values[1::2], outline=True)
    else:
        raise ValueError(f"{len(row)} numbers make neither a box nor a polygon")
    if max(shape.box) > 2:
        raise ValueError("coordinates must be fractions of the image's size, not pixels")
    if has_points and point_shape and point_shape[0] == len(KEYPOINT_NAMES):
        points = np.reshape(values[4:], point_shape)
        # Without a visibility, a missing point is written as 0 0.
        present = points[:, 2:] > 0 if point_shape[1] == 3 else points.any(axis=1, keepdims=True)
        shape.keypoints = np.where(present, points[:, :2], np.nan)
    return shape
