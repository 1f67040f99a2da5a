"""YOLO: one text file an image, with class names and splits in data.yaml or classes.txt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmspore.errors import UserError
from mmspore.records import KEYPOINT_NAMES, Field
from mmspore.records.geometry import box_centres, box_sizes

from .annotations import Annotation, Reading, Shape, read_label_bytes, read_label_lines
from .files import write_bytes
from .folders import absolute
from .layout import SPLITS, Layout, recorded_path, split_named

MAX_YAML_BYTES = 1_000_000
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_ROW = re.compile(r"\d+(\.0*)?([\s,]+[-+.\deE]+){4,}")


@dataclass
class _Description:
    """What a data.yaml says."""

    path: Path
    names: dict[int, str]
    # Points in a row, and numbers to a point.
    point_shape: tuple[int, int] | None
    content: dict[str, Any]
    # The split of each listed folder or image.
    splits: dict[Path, str] = field(default_factory=dict)


def read_yolo(layout: Layout) -> Reading:
    reading = Reading()
    description = None
    with reading.skipping_if_bad(layout.path):
        description = _find_description(layout)
        if description and description.path.parent == layout.root:
            _list_splits(description, layout, reading.faults)
    if reading.skipped:
        return reading
    point_shape = description.point_shape if description else None
    if description and point_shape and point_shape[0] != len(KEYPOINT_NAMES):
        reading.faults.append(f"{description.path}: kpt_shape is not 4 points; only boxes are read")
    listed = description.splits if description else {}
    names_in: dict[Path, dict[int, str]] = {}
    for source in layout.with_suffix(".txt"):
        if source.name.casefold() in _NAME_LISTS:
            continue
        with reading.skipping_if_bad(source):
            try:
                image = layout.image_for(source, source.stem)
            except UserError:
                # Notes and lists of images are text files too.
                if _ROW.match(read_label_bytes(source)[:200].decode("utf-8-sig", "replace")):
                    raise
                continue
            if source.parent not in names_in:
                names_in[source.parent] = _class_names(source.parent, description, layout)
            names = names_in[source.parent]
            split = next((listed[step] for step in (image, *image.parents) if step in listed), None)
            shapes = _read_rows(source, names, point_shape)
            classes = tuple(names.values())
            reading.annotations.append(
                Annotation(source, image, shapes, relative=True, classes=classes, split=split)
            )
    if not all(names_in.values()):
        reading.faults.append(
            f"{layout.root}: no data.yaml or classes.txt names the classes, so they go by number"
        )
    return reading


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
        elif objects.contours is not None and objects.contours[index] is not None:
            values = list((objects.contours[index] / size).ravel())
        rows.append(" ".join([str(objects.labels[index]), *(f"{v:.8g}" for v in values)]) + "\n")
    return "".join(rows)


def _read_rows(
    source: Path, names: dict[int, str], point_shape: tuple[int, int] | None
) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_label_lines(source), start=1):
        if not line or line.startswith("#"):
            continue
        # Between spaces, a comma is a decimal comma; without spaces it is the separator.
        words = line.replace(",", ".").split() if " " in line or "\t" in line else line.split(",")
        try:
            shapes.append(
                _read_row([float(word.rstrip(".")) for word in words], names, point_shape)
            )
        except ValueError as error:
            raise UserError(f"{source}, line {number}: {error}") from error
    return shapes


def _read_row(
    row: list[float], names: dict[int, str], point_shape: tuple[int, int] | None
) -> Shape:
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
        present = points[:, 2] > 0 if point_shape[1] == 3 else points.any(axis=1)
        shape.keypoints = np.where(present[:, None], points[:, :2], np.nan)
    return shape


def _find_description(layout: Layout) -> _Description | None:
    """The data.yaml in the folder or below it, or else that of the set which it is a part of."""
    if layout.path.suffix.lower() in (".yaml", ".yml"):
        candidates = [layout.path]
    else:
        inside = layout.with_suffix(".yaml", ".yml")
        candidates = sorted(inside, key=lambda path: (len(path.parts), path.stem != "data"))
        candidates += [
            folder / name
            for folder in layout.root.parents[:2]
            for name in ("data.yaml", "dataset.yaml")
            if (folder / name).is_file()
        ]
    for path in candidates:
        try:
            # The base loader builds only text, lists and dicts: a class called `no` stays text.
            content = yaml.load(read_label_bytes(path, MAX_YAML_BYTES), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise UserError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
        if isinstance(content, dict) and isinstance(names := content.get("names"), list | dict):
            numbered = dict(enumerate(names)) if isinstance(names, list) else names
            if not all(isinstance(name, str) for name in numbered.values()):
                raise UserError(f"{path}: `names` must be a plain list of class names")
            shape = content.get("kpt_shape")
            return _Description(
                path,
                dict(sorted((int(index), name.strip()) for index, name in numbered.items())),
                (int(shape[0]), int(shape[1])) if shape else None,
                content,
            )
    return None


def _class_names(folder: Path, description: _Description | None, layout: Layout) -> dict[int, str]:
    """From the nearest list, since each split may number its classes in its own way."""
    for step in (folder, *folder.parents):
        if description and step == description.path.parent:
            break
        for name in _NAME_LISTS:
            if (step / name).is_file():
                return dict(enumerate(filter(None, read_label_lines(step / name))))
        if step in layout.root.parents[1:2]:
            break
    return description.names if description else {}


def _list_splits(description: _Description, layout: Layout, faults: list[str]) -> None:
    content, home = description.content, description.path.parent
    base = home / recorded_path(content.get("path") or ".")
    for split in SPLITS:
        entries = content.get(split) or (content.get("valid") if split == "val" else None) or []
        listed = []
        for entry in [entries] if isinstance(entries, str) else entries:
            found = _locate(entry, home, base)
            if found and found.suffix.lower() == ".txt":
                lines = filter(None, read_label_lines(found))
                listed += [path for line in lines if (path := _locate(line, home, found.parent))]
            elif found:
                listed.append(found)
        folders = {path if path.is_dir() else path.parent for path in listed}
        for folder in sorted(folders):
            if not folder.is_relative_to(layout.root):
                layout.add_folder(folder)
        earlier = {description.splits.setdefault(path, split) for path in listed} - {split}
        faults += [
            f"{description.path}: {split} lists images of {other}; they stay in {other} alone"
            for other in sorted(earlier)
        ]


def _locate(text: str, home: Path, base: Path) -> Path | None:
    """Where a listed path is now. Sets get moved, so its tail below `home` is tried first."""
    written = recorded_path(text)
    parts = [part for part in written.parts if part not in ("..", written.anchor)]
    # `test/images` must not shrink to `images`.
    shortest = max(
        (i for i, part in enumerate(parts) if split_named([part])), default=len(parts) - 1
    )
    tails = [home.joinpath(*parts[start:]) for start in range(shortest + 1)]
    return next((absolute(p) for p in [*tails, base / written] if text and p.exists()), None)
