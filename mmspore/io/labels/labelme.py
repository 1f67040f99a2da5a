"""Labelme: one JSON file an image. A group id ties points and tubes to their spore."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.folders import absolute
from mmspore.io.images import read_image, write_image
from mmspore.records import KEYPOINT_NAMES, Field, Origin

from .annotations import (
    Annotation,
    Reading,
    class_name,
    read_label_json,
    recorded_size,
)
from .checks import checked_objects, shared_classes, shared_parts
from .drawings import drawing, read_drawings
from .extras import OUR_KEY, field_extras, object_extras, read_field_extras
from .layout import Layout, recorded_path
from .tubes import TUBE

PARTIAL_FLAG = "partly labelled"
# Beside a label file. Hidden, so that its pictures are never taken for fields.
PICTURES = ".pictures"


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(
    source: Path, content: dict[str, Any], layout: Layout, into: Reading, need_image: bool
) -> None:
    size = content.get("imageWidth"), content.get("imageHeight")
    recorded = (content.get(OUR_KEY) or {}).get("image") or content.get("imagePath") or ""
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
    """Write a file that Labelme opens, pointing at the image from where the file will lie.

    A caller that gives `final_path` also sees to the `stand_in` picture.
    """
    content = to_labelme(field, _seen_from((final_path or path).parent, field.path))
    if picture := stand_in(field, (final_path or path).name):
        content[OUR_KEY]["image"], content["imagePath"] = content["imagePath"], picture
        if not final_path:
            write_image(path.parent / picture, read_image(field.image, fuse=True))
    write_json(path, content, indent=None)


def stand_in(field: Field, label_file: str) -> str | None:
    """The JPEG that a label file shows, where Labelme cannot show the image itself."""
    if not field.path.is_file() or _labelme_shows(field.path):
        return None
    path = PurePosixPath(label_file)
    return str(path.parent / PICTURES / f"{path.stem}.jpg")


def _seen_from(folder: Path, image: Path) -> str:
    with suppress(ValueError):  # another Windows drive
        relative = Path(os.path.relpath(absolute(image), absolute(folder)))
        # Out of a linked folder, `..` leads somewhere else.
        if (folder / relative).resolve() == image.resolve():
            return relative.as_posix()
    return absolute(image).as_posix()


def _labelme_shows(image: Path) -> bool:
    """Whether the file is one 8-bit picture, in a format that Labelme's own Pillow reads."""
    try:
        with Image.open(image, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP")) as opened:
            # Pillow calls 16-bit colour RGB too. Only its decoder's arguments tell.
            is_shallow = opened.mode in ("L", "P", "RGB") and ";16" not in str(opened.tile[:1])
            return is_shallow and not getattr(opened, "is_animated", False)
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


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
        read_drawings(content["shapes"] or [], faults),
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
    kind, corners = ("polygon", contour) if len(contour) else ("rectangle", objects.boxes[index])
    shapes = [_shape(label, kind, corners, number, **object_extras(objects, index))]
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
    rounded = np.asarray(points, np.float64).reshape(-1, 2).round(2).tolist()
    return drawing(label, kind, rounded, group, flags={}) | ({OUR_KEY: extras} if extras else {})
