"""Labelme: one JSON file an image. A group id ties a spore's four points to its box."""

import base64
import hashlib
import json
import math
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.records import KEYPOINT_NAMES, Field, Origin, germinated_classes

from .annotations import (
    Annotation,
    Reading,
    Shape,
    no_points,
    point_index,
    read_label_json,
    recorded_size,
)
from .files import write_json
from .folders import absolute
from .layout import Layout, recorded_path

# Labelme keeps top-level keys that it does not know when it saves a file.
_OUR_KEY = "mmspore"
# Labelme's own names for what is not an object.
_NOT_OBJECTS = ("__ignore__", "_background_")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(
    source: Path, content: dict[str, Any], layout: Layout, into: Reading, need_image: bool
) -> None:
    ours = content.get(_OUR_KEY) or {}
    size = content.get("imageWidth"), content.get("imageHeight")
    recorded = content.get("imagePath") or ""
    try:
        image = layout.image_for(source, recorded, source.stem)
    except UserError as error:
        if need_image or not (recorded and all(size)):
            raise
        into.faults.append(str(error))
        image = absolute(source.parent / recorded_path(recorded))
    faults: list[str] = []
    into.annotations.append(
        Annotation(
            source,
            image,
            _read_shapes(content["shapes"] or [], faults),
            size=recorded_size(*size),
            classes=tuple(map(str, ours.get("classes", ()))),
            name=ours.get("name"),
            origin=_origin(content),
        )
    )
    into.faults += [f"{source}: {fault}" for fault in faults]


def write_labelme(field: Field, path: Path) -> None:
    """Write a file that Labelme opens, pointing at the image where it lies."""
    objects, shapes = field.objects, []
    for index, box in enumerate(objects.boxes):
        label, number = field.classes[objects.labels[index]], index + 1
        contour = None if objects.contours is None else objects.contours[index]
        if contour is None:
            shapes.append(_shape(label, "rectangle", box, number))
        else:
            shapes.append(_shape(label, "polygon", contour, number))
        if objects.keypoints is not None:
            shapes += [
                _shape(name, "point", point, number)
                for name, point in zip(KEYPOINT_NAMES, objects.keypoints[index], strict=True)
                if np.isfinite(point).all()
            ]
    ours = {"name": field.name, "classes": list(field.classes), "origin": field.origin}
    flags = {}
    if field.origin == "predicted":
        ours["fingerprint"], flags = _fingerprint(shapes), {"reviewed": False}
    try:
        image = Path(os.path.relpath(absolute(field.path), absolute(path).parent))
        # Out of a linked folder, `..` leads somewhere else.
        if (path.parent / image).resolve() != field.path.resolve():
            image = absolute(field.path)
    except ValueError:  # another Windows drive
        image = absolute(field.path)
    content = {
        "version": "5.5.0",
        "flags": flags,
        "shapes": shapes,
        "imagePath": image.as_posix(),
        "imageData": None,
        "imageHeight": int(field.height),
        "imageWidth": int(field.width),
        _OUR_KEY: ours,
    }
    write_json(path, content, indent=None)


def is_untouched_prediction(path: Path) -> bool:
    """Whether the file holds predictions that nobody has edited or marked as reviewed."""
    try:
        return _origin(read_label_json(path)) == "predicted"
    except (UserError, KeyError, TypeError, ValueError, AttributeError):
        return False


def _origin(content: dict[str, Any]) -> Origin:
    ours = content.get(_OUR_KEY) or {}
    if ours.get("origin") == "simulated":
        return "simulated"
    if ours.get("origin") != "predicted" or (content.get("flags") or {}).get("reviewed"):
        return "labelled"
    untouched = ours.get("fingerprint") == _fingerprint(content["shapes"] or [])
    return "predicted" if untouched else "labelled"


def _fingerprint(shapes: list[dict[str, Any]]) -> str:
    """A digest of what was drawn, which opening and saving in Labelme does not change."""
    drawn = sorted(
        f"{shape['label']} {shape.get('group_id')} "
        + " ".join(f"{x + 0.0:.2f},{y + 0.0:.2f}" for x, y in shape["points"])
        for shape in shapes
    )
    return hashlib.sha256(json.dumps(drawn).encode()).hexdigest()[:16]


def _shape(label: str, kind: str, points: np.ndarray, group: int) -> dict[str, Any]:
    return {
        "label": label,
        "points": np.asarray(points, np.float64).reshape(-1, 2).round(2).tolist(),
        "group_id": group,
        "shape_type": kind,
        "flags": {},
    }


def _read_shapes(entries: list[dict[str, Any]], faults: list[str]) -> list[Shape]:
    shapes, groups, points = [], [], []
    for entry in entries:
        label, kind = str(entry["label"]).strip(), entry.get("shape_type") or "polygon"
        group = entry.get("group_id")
        group = None if group in (None, "") else str(group)
        xs, ys = ([float(point[axis]) for point in entry["points"]] for axis in (0, 1))
        if label in _NOT_OBJECTS:
            continue
        if not xs:
            faults.append(f"{label!r} has no points; dropped")
        elif kind in ("point", "points") or len(xs) == 1:
            if (index := point_index(label)) is None:
                faults.append(f"point {label!r} is none of {', '.join(KEYPOINT_NAMES)}; dropped")
            else:
                points += [(group, index, x, y) for x, y in zip(xs, ys, strict=True)]
        elif kind == "line" or (kind == "linestrip" and not _is_closed(xs, ys)):
            faults.append(f"the {kind} {label!r} encloses nothing; dropped")
        else:
            shapes.append(_enclosing_shape(label, kind, xs, ys, entry.get("mask")))
            groups.append(group)
    if points:
        _attach_points(shapes, groups, points, faults)
    return shapes


def _is_closed(xs: list[float], ys: list[float]) -> bool:
    gap = math.hypot(xs[0] - xs[-1], ys[0] - ys[-1])
    return len(xs) > 3 and gap <= 0.25 * min(max(xs) - min(xs), max(ys) - min(ys))


def _enclosing_shape(
    label: str, kind: str, xs: list[float], ys: list[float], mask: str | None
) -> Shape:
    if kind == "circle":
        rim = complex(xs[0], ys[0]) + math.hypot(xs[1] - xs[0], ys[1] - ys[0]) * _CIRCLE
        xs, ys = rim.real.round(6).tolist(), rim.imag.round(6).tolist()
    shape = Shape.around(label, xs, ys, outline=kind not in ("rectangle", "mask") and len(xs) > 2)
    if kind == "mask" and mask:
        # The two points are the corners of a PNG that marks the object's pixels.
        pixels = cv2.imdecode(np.frombuffer(base64.b64decode(mask), np.uint8), cv2.IMREAD_GRAYSCALE)
        outlines, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if outlines and len(outline := max(outlines, key=cv2.contourArea)) > 2:
            shape.contour = outline[:, 0] + np.array(shape.box[:2])
    return shape


def _attach_points(
    shapes: list[Shape],
    groups: list[str | None],
    points: list[tuple[str | None, int, float, float]],
    faults: list[str],
) -> None:
    """Give each (group, index, x, y) to its spore. A doubtful point is reported and left out."""
    members = defaultdict(list)
    for number, group in enumerate(groups):
        members[group].append(number)
    boxes = np.array([shape.box for shape in shapes]).reshape(-1, 4)
    # Heads lie on the edge of a tight box, and often just beyond it.
    slack = 2 + 0.03 * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    low, high = boxes[:, :2] - slack, boxes[:, 2:] + slack

    claims: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
    doubtful = []
    # Points with a group id go first, so that a stray one cannot unseat them.
    tied: set[tuple[int, int]] = set()
    for group, index, x, y in sorted(points, key=lambda point: point[0] is None):
        owners = [] if group is None else members.get(group, [])
        if len(owners) == 1:
            tied.add((owners[0], index))
        else:
            holding = np.flatnonzero(((low <= (x, y)) & (high >= (x, y))).all(axis=1)).tolist()
            owners = [
                number
                for number in holding
                if (number, index) not in tied
                and (group is None or groups[number] in (group, None))
            ]
        if len(owners) == 1:
            claims[owners[0], index].append((x, y))
        else:
            doubtful.append((group, index, x, y, len(owners)))

    # A Tail outside a box round the body still has one owner if its Head shows which.
    heads = {(group, index): (x, y) for group, index, x, y in points if group is not None}
    by_head = {(index, places[0]): number for (number, index), places in claims.items()}
    tubed = [n for n, shape in enumerate(shapes) if germinated_classes([shape.label]) != ()]
    settled = set(claims)
    for group, index, x, y, holders in doubtful:
        owners = []
        if index >= 2 and (key := (index - 2, heads.get((group, index - 2)))) in by_head:
            owners = [by_head[key]]
        elif index >= 2 and not holders:
            owners = [n for n in tubed if (n, index - 2) in settled and (n, index) not in settled]
        if len(owners) == 1:
            claims[owners[0], index].append((x, y))
        else:
            where = f"{holders} boxes, so it is ambiguous" if holders else "no box that lacks it"
            faults.append(
                f"{KEYPOINT_NAMES[index]} at ({x:.0f}, {y:.0f}) lies in {where}; dropped. "
                "Give it the group id of its box."
            )

    for (number, index), places in claims.items():
        shape = shapes[number]
        if shape.keypoints is None:
            shape.keypoints = no_points()
        if len(set(places)) == 1:
            shape.keypoints[index] = places[0]
        else:
            faults.append(
                f"{shape.label!r} at ({shape.box[0]:.0f}, {shape.box[1]:.0f}) has {len(places)} "
                f"{KEYPOINT_NAMES[index]} points, which is ambiguous; they are dropped"
            )
