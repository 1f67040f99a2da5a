"""COCO: one JSON file for many images, with boxes, polygons and keypoints."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.folders import walk_files
from mmspore.records import KEYPOINT_NAMES, Field, Tubes
from mmspore.records.geometry import box_areas, box_sizes

from .annotations import (
    MAX_MASK_PIXELS,
    Annotation,
    Reading,
    Shape,
    class_name,
    no_points,
    point_index,
    recorded_size,
)
from .drawings import outline_painted, patches, turned_box
from .extras import OUR_KEY, field_extras, object_extras, read_field_extras, read_object_extras
from .layout import Layout, lies_beside_train, split_in_name, split_named


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def read_coco(source: Path, content: dict[str, Any], layout: Layout, into: Reading) -> None:
    categories = {str(category["id"]): category for category in content["categories"]}
    by_image = defaultdict(list)
    for entry in content["annotations"]:
        by_image[str(entry["image_id"])].append(entry)
    # Roboflow lists the project itself as a category above the real ones.
    used = {str(entry["category_id"]) for entry in content["annotations"]}
    if unknown := used - set(categories):
        raise UserError(f"{source}: category {min(unknown)} is used but not listed")
    parents = {
        c.get("supercategory") for c in categories.values() if c.get("supercategory") != c["name"]
    }
    classes = tuple(
        class_name(category["name"])
        for key, category in categories.items()
        if key in used or category["name"] not in {*parents, "_background_", "__background__"}
    )
    # On its own, `my_test.json` is just a name.
    split = split_in_name(source) if lies_beside_train(source) else None
    # COCO's own layout has `val2017` beside `annotations`.
    for folder in sorted(layout.root.parent.glob("*/")) if source.parent == layout.root else ():
        if folder != layout.root and split_named([folder.name]) and folder.name in source.stem:
            layout.index.add(walk_files(folder))

    # We list only labelled images, and other tools fill in `info`.
    is_ours = content.get("info") == {} and all(
        str(image["file_name"]).startswith("images/") for image in content["images"]
    )
    for image in content["images"]:
        entries = by_image.pop(str(image["id"]), [])
        try:
            path = layout.image_for(source, image["file_name"], split=split)
        except UserError as error:
            into.skipped[source.parent / image["file_name"]] = str(error)
            continue
        faults: list[str] = []
        read = [_read_shape(each, categories[str(each["category_id"])], faults) for each in entries]
        shapes = [shape for shape in read if shape]
        into.faults += [f"{source}, {path.name}: {fault}" for fault in faults]
        size = recorded_size(image.get("width"), image.get("height"))
        annotation = Annotation(source, path, shapes, size, classes=classes, split=split)
        into.annotations.append(read_field_extras(image.get(OUR_KEY) or {}, annotation))
        annotation.unmarked = not (entries or is_ours)
        annotation.partial |= len(shapes) < len(entries)
    if by_image:
        into.faults.append(f"{source}: labels of image {min(by_image)}, which it does not list")


def write_coco(splits: Mapping[str, Sequence[Field]], out: Path) -> None:
    """One file a split in `out/annotations`; image paths are relative to `out`."""
    for split, fields in splits.items():
        has_points = fields[0].objects.keypoints is not None
        points = {"keypoints": KEYPOINT_NAMES, "skeleton": [[1, 2], [1, 3], [2, 4]]}
        categories = [
            {"id": number, "name": name, **(points if has_points else {})}
            for number, name in enumerate(fields[0].classes, start=1)
        ]
        images: list[dict[str, Any]] = []
        entries: list[dict[str, Any]] = []
        for number, field in enumerate(fields, start=1):
            name = field.path.relative_to(out).as_posix()
            images.append(dict(id=number, file_name=name, width=field.width, height=field.height))
            if extras := field_extras(field):
                images[-1][OUR_KEY] = extras
            for index in range(len(field.objects)):
                entries.append({"id": len(entries) + 1, "image_id": number, **_entry(field, index)})
        content = dict(info={}, images=images, annotations=entries, categories=categories)
        write_json(out / "annotations" / f"{split or 'instances'}.json", content, indent=None)


def _entry(field: Field, index: int) -> dict[str, Any]:
    objects, box = field.objects, field.objects.boxes[index]
    entry = {
        "category_id": int(objects.labels[index]) + 1,
        "bbox": np.r_[box[:2], box_sizes(box)].round(3).tolist(),
        "area": float(box_areas(box)),
        "iscrowd": 0,
    }
    if objects.contours is not None and len(contour := objects.contours[index]):
        entry["segmentation"] = [contour.round(3).ravel().tolist()]
        entry["area"] = cv2.contourArea(contour.astype(np.float32))
    if objects.keypoints is not None:
        points = objects.keypoints[index].round(3)
        present = np.isfinite(points).all(axis=1)
        rows = [
            [*p, 2] if ok else [0, 0, 0] for p, ok in zip(points.tolist(), present, strict=True)
        ]
        entry["keypoints"] = [value for row in rows for value in row]
        entry["num_keypoints"] = int(present.sum())
    extras = object_extras(objects, index)
    if objects.ids is not None:
        extras["id"] = int(objects.ids[index])
    if objects.tubes is not None and (tree := objects.tubes[index]):
        extras["tubes"] = [dict(points=line.round(3).tolist(), parent=up) for line, up in tree]
    return entry | ({OUR_KEY: extras} if extras else {})


def _read_body(entry: dict[str, Any], label: str, faults: list[str]) -> Shape | None:
    """None for a crowd. CVAT calls every painted object one, so there the mask decides."""
    parts, is_crowd = entry.get("segmentation") or [], int(entry.get("iscrowd") or 0)
    if isinstance(parts, dict):
        mask, x, y = _decode(parts)
        shape = Shape.around(label, [x, x + mask.shape[1]], [y, y + mask.shape[0]])
        if mask.size and not (is_crowd := is_crowd and len(patches(mask)) > 2):
            outline_painted(shape, mask, faults)
        if not mask.size and entry.get("bbox"):
            shape = _read_box(entry, label)
    else:
        outlines = [np.reshape(part, (-1, 2)).astype(float) for part in parts if len(part) > 4]
        if entry.get("bbox") or not outlines:
            shape = _read_box(entry, label)
        else:
            shape = Shape.around(label, *np.concatenate(outlines).T.tolist())
        # Converters write a box again as four corners, which is no outline.
        if len(outlines) == 1 and not all(len(set(axis)) <= 2 for axis in outlines[0].T.tolist()):
            shape.contour = outlines[0]
    if is_crowd:
        faults.append(f"{shape} is a crowd; dropped. Mark each of its spores.")
    return None if is_crowd else shape


def _read_box(entry: dict[str, Any], label: str) -> Shape:
    # CVAT gives the box before it was turned. Some converters add the angle as a fifth number.
    x, y, width, height, *more = map(float, entry["bbox"])
    angle = (entry.get("attributes") or {}).get("rotation") or entry.get("rotation")
    if more and more[0] and not angle:
        raise ValueError(f"the box of {label!r} has five numbers; export it as a polygon")
    corners = turned_box((x, y), (width, height), float(angle or 0))
    return Shape.around(label, *corners.T.tolist())


def _decode(runs: dict[str, Any]) -> tuple[np.ndarray, int, int]:
    """A run-length mask within its own box, and that box's corner."""
    from pycocotools import mask

    height, width = map(int, runs["size"])
    if not 0 < height * width <= MAX_MASK_PIXELS:
        raise ValueError("a mask is larger than any image")
    if isinstance(runs["counts"], list):
        counts = list(map(int, runs["counts"]))
        runs = mask.frPyObjects(dict(counts=counts, size=[height, width]), height, width)
    x, y, width, height = mask.toBbox(runs).astype(int).tolist()
    return np.ascontiguousarray(mask.decode(runs)[y : y + height, x : x + width]), x, y


def _read_shape(entry: dict[str, Any], category: dict[str, Any], faults: list[str]) -> Shape | None:
    if (shape := _read_body(entry, class_name(category["name"]), faults)) is None:
        return None
    if entry.get("keypoints"):
        points = np.reshape(entry["keypoints"], (-1, 3)).astype(float)
        indices = [point_index(str(name)) for name in category.get("keypoints") or ()]
        if len(points) == len(KEYPOINT_NAMES) and set(indices) <= {None}:
            indices = list(range(len(points)))
        shape.keypoints = no_points()
        for index, (x, y, visibility) in zip(indices, points, strict=False):
            if index is not None and visibility > 0:
                shape.keypoints[index] = x, y
    extras = entry.get(OUR_KEY) or {}
    tree = [(line["points"], line["parent"]) for line in extras.get("tubes", ())]
    shape.tubes = Tubes.pack([tree])[0] if tree else []
    shape.group = str(extras.get("id", ""))
    return read_object_extras(extras, shape)
