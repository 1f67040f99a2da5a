"""What a person drew on one image, as spores. Labelme's shapes serve for every drawing tool."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np

from mmspore.records import KEYPOINT_NAMES
from mmspore.records.classes import kind_of

from .annotations import Shape, class_name, point_index
from .extras import OUR_KEY, read_object_extras
from .points import Point, attach_points
from .tubes import TUBE, Stroke, attach_tubes, is_tube

# Labelme's own names for what is not an object.
_NOT_OBJECTS = ("__ignore__", "_background_")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def drawing(label: Any, kind: str, points: Any, group: Any = None, **more: Any) -> dict[str, Any]:
    """A shape as Labelme saves it."""
    return dict(label=label, points=points, group_id=group, shape_type=kind, **more)


def turned_box(
    corner: Sequence[float], size: Sequence[float], degrees: float, pivot: float = 0.5
) -> np.ndarray:
    """(4, 2) corners, turned clockwise about the point `pivot` of the way along the diagonal."""
    if not degrees:
        return (_CORNERS * size + corner).round(9)
    return _turned((_CORNERS - pivot) * size, degrees) + corner + pivot * np.array(size)


def ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> np.ndarray:
    rim = np.column_stack([_CIRCLE.real, _CIRCLE.imag]) * radii
    return (_turned(rim, degrees) + centre).round(6)


def patches(mask: np.ndarray) -> list[np.ndarray]:
    """The (P, 2) outlines of a mask's separate parts, largest first, without stray specks."""
    found, _ = cv2.findContours(np.uint8(mask > 0), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    found = sorted(found, key=cv2.contourArea, reverse=True)
    return [each[:, 0] for each in found if 10 * cv2.contourArea(each) >= cv2.contourArea(found[0])]


def outline_painted(shape: Shape, mask: np.ndarray, faults: list[str]) -> None:
    """`mask` starts at the corner of the shape's box."""
    parts = patches(mask)
    if len(parts) > 1:
        faults.append(f"{shape} is painted in {len(parts)} patches; counted as one")
    if parts and len(parts[0]) > 2:
        shape.contour = parts[0] + np.array(shape.box[:2])


def read_drawings(entries: Iterable[dict[str, Any]], faults: list[str]) -> list[Shape]:
    shapes, points, strokes = [], [], []
    for entry in entries:
        label, kind = class_name(entry["label"]), (entry.get("shape_type") or "polygon").lower()
        group, extras = entry.get("group_id"), entry.get(OUR_KEY) or {}
        group = None if group in (None, "") else str(group).removesuffix(".0")
        xs, ys = ([float(point[axis]) for point in entry["points"]] for axis in (0, 1))
        if label in _NOT_OBJECTS:
            continue
        is_point, is_line = kind in ("point", "points") or len(xs) == 1, kind.startswith("line")
        is_open = is_line and bool(xs) and not _is_closed(xs, ys)
        if not xs:
            faults.append(f"{label!r} has no points; dropped")
        elif is_point and (index := point_index(label)) is not None:
            points += [Point(group, index, x, y) for x, y in zip(xs, ys, strict=True)]
        elif (is_point or is_open) and kind_of(label) in ("germinated", "ungerminated"):
            where = f"{label!r} at ({xs[0]:.0f}, {ys[0]:.0f})"
            raise ValueError(f"{where} is a dot or a line; draw its box")
        elif is_point:
            faults.append(f"point {label!r} is none of {', '.join(KEYPOINT_NAMES)}; dropped")
        elif is_line and is_tube(label):
            line = Shape.around(label, xs, ys, outline=True).contour
            assert line is not None
            strokes.append(Stroke(group, line, extras.get("line"), extras.get("parent")))
        elif is_open:
            faults.append(f"the {kind} {label!r} encloses nothing, and is no {TUBE!r}; dropped")
        else:
            shapes.append(_enclosing_shape(label, kind, xs, ys, entry.get("mask"), faults))
            read_object_extras(extras, shapes[-1]).group = group
    _part_copies(shapes, points, strokes, faults)
    if points:
        attach_points(shapes, points, faults)
    attach_tubes(shapes, strokes, faults)
    return shapes


def _part_copies(
    shapes: list[Shape], points: list[Point], strokes: list[Stroke], faults: list[str]
) -> None:
    """Labelme copies a spore with its group id. Give each copy's points a group of their own."""
    members = defaultdict(list)
    marks: dict[str | None, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for shape in shapes:
        members[shape.group].append(shape)
    for number, point in enumerate(points):
        marks[point.group][point.kind].append(number)
    shared = {group for group, found in members.items() if group is not None and len(found) > 1}
    traced = {stroke.group for stroke in strokes}
    strokes[:] = [s._replace(group=None, number=None) if s.group in shared else s for s in strokes]
    for group in sorted(shared):
        copies, kinds = members[group], marks[group]
        outlined = [shape.label for shape in copies if shape.contour is not None]
        if kinds or group in traced or len(set(outlined)) < len(outlined):
            faults.append(
                f"{copies[1]} has the group id of {copies[0]}, which is {group}. "
                "Give each spore its own."
            )
        # Copies are added at the end of the file, so the nth of each point is the nth spore's.
        in_order = all(len(numbers) == len(copies) for numbers in kinds.values()) and all(
            _is_near(points[number], shape)
            for head in (0, 1)
            for number, shape in zip(kinds.get(head, ()), copies, strict=False)
        )
        for place, shape in enumerate(copies[1:], start=1) if in_order and 0 in kinds else ():
            shape.group = f"{group}, copy {place}"
            for numbers in kinds.values():
                points[numbers[place]] = points[numbers[place]]._replace(group=shape.group)


def _is_near(point: Point, shape: Shape) -> bool:
    x0, y0, x1, y1 = shape.box
    return max(x0 - point.x, y0 - point.y, point.x - x1, point.y - y1) < max(x1 - x0, y1 - y0) / 4


def _turned(points: np.ndarray, degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return points @ np.array([[cos, sin], [-sin, cos]])


def _is_closed(xs: list[float], ys: list[float]) -> bool:
    gap = math.hypot(xs[0] - xs[-1], ys[0] - ys[-1])
    return len(xs) > 3 and gap <= 0.25 * min(max(xs) - min(xs), max(ys) - min(ys))


def _enclosing_shape(
    label: str, kind: str, xs: list[float], ys: list[float], mask: Any, faults: list[str]
) -> Shape:
    if kind == "circle":
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        xs, ys = ellipse((xs[0], ys[0]), (radius, radius)).T.tolist()
    shape = Shape.around(label, xs, ys, outline=kind not in ("rectangle", "mask") and len(xs) > 2)
    if kind == "mask" and mask is not None and len(mask):
        if isinstance(mask, str):  # a PNG
            mask = cv2.imdecode(np.frombuffer(base64.b64decode(mask), np.uint8), 0)
        outline_painted(shape, mask, faults)
    return shape
