"""CVAT for images: one XML file for a whole task."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from mmspore.errors import UserError

from .annotations import MAX_MASK_PIXELS, Annotation, Reading, class_name, recorded_size
from .drawings import drawing, ellipse, read_drawings, turned_box
from .layout import Layout, split_named

_LINES = {"polygon": "polygon", "polyline": "linestrip", "points": "points"}


def read_cvat(source: Path, root: Element, layout: Layout, into: Reading) -> None:
    if root.find("track") is not None:
        raise UserError(f"{source}: is in CVAT's video format. Export as 'CVAT for images'.")
    for image in root.iterfind("image"):
        name = image.attrib["name"]
        with into.skipping_if_bad(source.parent / name):
            faults: list[str] = []
            split = split_named([image.get("subset", "")])
            annotation = Annotation(
                source,
                layout.image_for(source, name, split=split),
                read_drawings(_drawings(image), faults),
                size=recorded_size(image.get("width"), image.get("height")),
                split=split,
                unmarked=not len(image),
            )
            into.annotations.append(annotation)
            into.faults += [f"{source}, {name}: {fault}" for fault in faults]


def _drawings(image: Element) -> Iterator[dict[str, Any]]:
    has_bodies = any(each.tag in ("box", "polygon", "ellipse", "mask") for each in image)
    for number, element in enumerate(image):
        label = class_name(element.get("label"))
        group = None if element.get("group_id", "0") == "0" else element.get("group_id")
        angle = float(element.get("rotation") or 0)
        if element.tag in _LINES:
            yield drawing(label, _LINES[element.tag], _points(element), group)
        elif element.tag == "box":
            low, high = _numbers(element, "xtl ytl xbr ybr").reshape(2, 2)
            yield drawing(label, "rectangle", turned_box(low, high - low, angle), group)
        elif element.tag == "ellipse":
            centre, radii = _numbers(element, "cx cy rx ry").reshape(2, 2)
            yield drawing(label, "polygon", ellipse(centre, radii, angle), group)
        elif element.tag == "mask":
            corner, size = _numbers(element, "left top width height").reshape(2, 2).astype(int)
            yield drawing(label, "mask", [corner, corner + size], group, mask=_mask(element, size))
        elif element.tag == "skeleton":
            group = group or f"skeleton {number}"
            joints = [each for each in element.iterfind("points") if each.get("outside") != "1"]
            yield from (
                drawing(each.get("label"), "point", _points(each), group) for each in joints
            )
            if not has_bodies:
                yield drawing(label, "rectangle", [_points(each)[0] for each in joints], group)
        elif element.tag != "tag":
            raise ValueError(f"{label!r} is a {element.tag}; draw it as a box")


def _numbers(element: Element, names: str) -> np.ndarray:
    return np.array([float(element.attrib[name]) for name in names.split()])


def _points(element: Element) -> list[list[str]]:
    return [pair.split(",") for pair in element.attrib["points"].split(";")]


def _mask(element: Element, size: np.ndarray) -> np.ndarray:
    """Runs along the rows of the mask's own box, starting with background."""
    runs = [int(run) for run in element.attrib["rle"].split(",")]
    if sum(runs) > MAX_MASK_PIXELS:
        raise ValueError("a mask is larger than any image")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size[::-1])
