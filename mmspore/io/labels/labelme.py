"""Labelme: one JSON file an image. A group id ties points and tubes to their spore."""

import base64
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.folders import absolute
from mmspore.records import KEYPOINT_NAMES, Field, Origin

from .annotations import (
    Annotation,
    Reading,
    Shape,
    class_name,
    point_index,
    read_label_json,
    recorded_size,
)
from .checks import checked_objects, shared_classes, shared_parts
from .extras import OUR_KEY, field_extras, object_extras, read_field_extras, read_object_extras
from .layout import Layout, recorded_path
from .points import Point, attach_points
from .tubes import TUBE, Stroke, attach_tubes, is_tube

PARTIAL_FLAG = "partly labelled"
# Labelme's own names for what is not an object.
_NOT_OBJECTS = ("__ignore__", "_background_")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(
    source: Path, content: dict[str, Any], layout: Layout, into: Reading, need_image: bool
) -> None:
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
    into.annotations.append(_annotation(source, content, image, faults))
    into.faults += [f"{source}: {fault}" for fault in faults]


def from_labelme(content: dict[str, Any], image: Path) -> Field:
    """The field that Labelme content describes, at the size that it records. No file is read."""
    each = _annotation(image, content, image, [])
    assert each.size is not None
    classes = shared_classes([each])
    objects, _ = checked_objects(each, each.size, classes, shared_parts([each]))
    name = each.name or image.name
    return Field(name, each.picture, *each.size, classes, objects, each.origin, {}, each.partial)


def to_labelme(field: Field, image_path: str = "") -> dict[str, Any]:
    """`image_path` is the picture for Labelme to show, as seen from the label file."""
    shapes = [shape for index in range(len(field.objects)) for shape in _drawn(field, index)]
    ours = {"name": field.name, "classes": list(field.classes), "origin": field.origin}
    flags = {}
    if field.origin == "predicted":
        ours["fingerprint"], flags = _fingerprint(shapes), {"reviewed": False}
    return {
        "version": "5.5.0",
        "flags": flags | {PARTIAL_FLAG: bool(field.partial)},
        "shapes": shapes,
        "imagePath": image_path or field.path.name,
        "imageData": None,
        "imageHeight": int(field.height),
        "imageWidth": int(field.width),
        OUR_KEY: ours | field_extras(field),
    }


def write_labelme(field: Field, path: Path, final_path: Path | None = None) -> None:
    """Write a file that Labelme opens, pointing at the image from where the file will lie."""
    folder = (final_path or path).parent
    try:
        image = Path(os.path.relpath(absolute(field.path), absolute(folder)))
        # Out of a linked folder, `..` leads somewhere else.
        if (folder / image).resolve() != field.path.resolve():
            image = absolute(field.path)
    except ValueError:  # another Windows drive
        image = absolute(field.path)
    write_json(path, to_labelme(field, image.as_posix()), indent=None)


def is_untouched_prediction(path: Path) -> bool:
    """Whether the file holds predictions that nobody has edited or marked as reviewed."""
    try:
        return _origin(read_label_json(path)) == "predicted"
    except (UserError, KeyError, TypeError, ValueError, AttributeError):
        return False


def _annotation(
    source: Path, content: dict[str, Any], image: Path, faults: list[str]
) -> Annotation:
    ours = content.get(OUR_KEY) or {}
    annotation = Annotation(
        source,
        image,
        _read_shapes(content["shapes"] or [], faults),
        size=recorded_size(content.get("imageWidth"), content.get("imageHeight")),
        classes=tuple(map(class_name, ours.get("classes", ()))),
        name=ours.get("name"),
        origin=_origin(content),
    )
    return read_field_extras(ours | {"partial": _is_partial(content)}, annotation)


def _is_partial(content: dict[str, Any]) -> bool:
    return bool((content.get("flags") or {}).get(PARTIAL_FLAG))


def _origin(content: dict[str, Any]) -> Origin:
    ours = content.get(OUR_KEY) or {}
    if ours.get("origin") == "simulated":
        return "simulated"
    if ours.get("origin") != "predicted" or (content.get("flags") or {}).get("reviewed"):
        return "labelled"
    untouched = ours.get("fingerprint") == _fingerprint(content["shapes"] or [])
    untouched &= _is_partial(content) == ours.get("partial", False)
    return "predicted" if untouched else "labelled"


def _fingerprint(shapes: list[dict[str, Any]]) -> str:
    """A digest of what was drawn, which opening and saving in Labelme does not change."""
    drawn = sorted(
        f"{shape['label']} {shape.get('group_id')} "
        + " ".join(f"{x + 0.0:.2f},{y + 0.0:.2f}" for x, y in shape["points"])
        for shape in shapes
    )
    return hashlib.sha256(json.dumps(drawn).encode()).hexdigest()[:16]


def _drawn(field: Field, index: int) -> list[dict[str, Any]]:
    """One object's shapes: its body, its points and its tubes."""
    objects = field.objects
    label = field.classes[objects.labels[index]]
    number = index + 1 if objects.ids is None else int(objects.ids[index])
    contour = np.empty(0) if objects.contours is None else objects.contours[index]
    body = ("polygon", contour) if len(contour) else ("rectangle", objects.boxes[index])
    shapes = [_shape(label, *body, number, **object_extras(objects, index))]
    if objects.keypoints is not None:
        shapes += [
            _shape(name, "point", point, number)
            for name, point in zip(KEYPOINT_NAMES, objects.keypoints[index], strict=True)
            if np.isfinite(point).all()
        ]
    for line, (points, parent) in enumerate([] if objects.tubes is None else objects.tubes[index]):
        shapes.append(_shape(TUBE, "linestrip", points, number, line=line, parent=parent))
    return shapes


def _shape(label: str, kind: str, points: np.ndarray, group: int, **extras: Any) -> dict[str, Any]:
    return {
        "label": label,
        "points": np.asarray(points, np.float64).reshape(-1, 2).round(2).tolist(),
        "group_id": group,
        "shape_type": kind,
        "flags": {},
    } | ({OUR_KEY: extras} if extras else {})


def _read_shapes(entries: list[dict[str, Any]], faults: list[str]) -> list[Shape]:
    shapes, points, strokes = [], [], []
    for entry in entries:
        label, kind = class_name(entry["label"]), entry.get("shape_type") or "polygon"
        group, extras = entry.get("group_id"), entry.get(OUR_KEY) or {}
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
                points += [Point(group, index, x, y) for x, y in zip(xs, ys, strict=True)]
        elif kind in ("line", "linestrip") and is_tube(label):
            line = Shape.around(label, xs, ys, outline=True).contour
            assert line is not None
            strokes.append(Stroke(group, line, extras.get("line"), extras.get("parent")))
        elif kind == "line" or (kind == "linestrip" and not _is_closed(xs, ys)):
            faults.append(f"the {kind} {label!r} encloses nothing, and is no {TUBE!r}; dropped")
        else:
            shapes.append(_enclosing_shape(label, kind, xs, ys, entry.get("mask")))
            read_object_extras(extras, shapes[-1]).group = group
    if points:
        attach_points(shapes, points, faults)
    attach_tubes(shapes, strokes, faults)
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
