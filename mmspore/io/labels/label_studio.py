"""Label Studio: one JSON file for a project, with coordinates as percentages."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from mmspore.io.images import is_image

from .annotations import Annotation, Reading, recorded_size
from .drawings import drawing, ellipse, read_drawings, turned_box
from .layout import Layout, recorded_path

# Label Studio puts this before the name of an uploaded file.
_UPLOAD_MARK = re.compile(r"^[0-9a-f]{8}-")


def is_label_studio(content: Any) -> bool:
    return any(
        isinstance(task, dict) and ({"data", "annotations"} <= task.keys() or "annotator" in task)
        for task in (content if isinstance(content, list) else [content])
    )


def read_label_studio(source: Path, content: Any, layout: Layout, into: Reading) -> None:
    for task in content if isinstance(content, list) else [content]:
        path = _image_path(task.get("data", task))
        with into.skipping_if_bad(source.parent / path.name):
            faults: list[str] = []
            regions = _regions(task, faults)
            if regions is None:  # Nobody has submitted it yet.
                continue
            image = layout.image_for(source, str(path), _UPLOAD_MARK.sub("", path.name))
            sizes = (recorded_size(r["original_width"], r["original_height"]) for r in regions)
            shapes = read_drawings(_drawings(regions), faults)
            into.annotations.append(Annotation(source, image, shapes, next(sizes, None)))
            into.faults += [f"{source}, {path.name}: {fault}" for fault in faults]


def _image_path(data: dict[str, Any]) -> Path:
    for value in data.values():
        address = urlsplit(value if isinstance(value, str) else "")
        # Files on the server's own disk are named in the query.
        path = recorded_path(parse_qs(address.query).get("d", [unquote(address.path)])[0])
        if is_image(path):
            return path
    raise ValueError("a task names no image")


def _regions(task: dict[str, Any], faults: list[str]) -> list[dict[str, Any]] | None:
    """Each as one flat record, which is how the JSON-MIN export has them."""
    if "data" in task:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        if not done:
            return None
        chosen = next((each for each in done if each.get("ground_truth")), done[-1])
        if len(done) > 1 and not chosen.get("ground_truth"):
            faults.append(f"was labelled {len(done)} times; the last is read")
        found = [each | each.get("value", {}) for each in chosen["result"]]
    else:
        found = [each for value in task.values() if isinstance(value, list) for each in value]
    return [each for each in found if isinstance(each, dict) and "original_width" in each]


def _drawings(regions: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    # A separate list of labels repeats the region, under the same id.
    merged: dict[Any, dict[str, Any]] = {}
    for number, region in enumerate(regions):
        merged.setdefault(region.get("id", number), {}).update(region)
    for region in merged.values():
        names = [n for key, value in region.items() if key.endswith("labels") for n in value]
        if len(names) != 1:
            raise ValueError(f"a region has {len(names)} labels, and needs one")
        label, group = names[0], region.get("parentID") or region.get("id")
        scale = np.array([region["original_width"], region["original_height"]], float) / 100
        angle = float(region.get("rotation") or 0)
        if "points" in region:
            yield drawing(label, "polygon", np.array(region["points"], float) * scale, group)
            continue
        if "x" not in region:
            raise ValueError(f"{label!r} is painted or drawn freehand; use a box or a polygon")
        place = _pair(region, "x", "y") * scale
        if "radiusX" in region:
            rim = ellipse(place, _pair(region, "radiusX", "radiusY") * scale, angle)
            yield drawing(label, "polygon", rim, group)
        elif "height" in region:
            corners = turned_box(place, _pair(region, "width", "height") * scale, angle, pivot=0)
            yield drawing(label, "rectangle", corners, group)
        else:
            yield drawing(label, "point", [place], region.get("parentID"))


def _pair(region: dict[str, Any], first: str, second: str) -> np.ndarray:
    return np.array([region[first], region[second]], float)
