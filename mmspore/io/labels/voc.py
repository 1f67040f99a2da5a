"""Pascal VOC: one XML file an image, with splits listed in ImageSets.

Corners are read as the pixel edges that labelling tools write, with no shift for counting from 1.
"""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import defusedxml.ElementTree

from mmspore.errors import UserError
from mmspore.io.files import read_bytes, write_bytes
from mmspore.records import Field

from .annotations import (
    MAX_LABEL_BYTES,
    TOO_DEEP,
    Annotation,
    Reading,
    Shape,
    class_name,
    read_label_lines,
    recorded_size,
)
from .cvat import read_cvat
from .drawings import turned_box
from .layout import Layout, files_named, recorded_path

MAX_NESTING = 100
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# An image in several lists belongs to the last: trainval is train without val.
_LISTS = {"trainval": "train", "test": "test", "val": "val", "valid": "val", "train": "train"}


def read_xml(layout: Layout) -> dict[str, Reading]:
    """Pascal VOC and CVAT files, which only their root tells apart."""
    reading, cvat = Reading(), Reading()
    lists: dict[Path, dict[str, str]] = {}
    for source in layout.with_suffix(".xml"):
        with reading.skipping_if_bad(source):
            if (root := _read_root(source)) is None:
                continue
            if root.tag == "annotations":
                with cvat.skipping_if_bad(source):
                    read_cvat(source, root, layout, cvat)
                continue
            # Tools record whatever the image was called at the time, so the file's name leads.
            recorded = recorded_path(root.findtext("filename") or "")
            own_name = recorded.name if recorded.stem == source.stem else source.stem
            image = layout.image_for(source, own_name, recorded.name)
            folder = next((p for p in source.parents if p.name == "Annotations"), source.parent)
            if folder not in lists:
                lists[folder] = _read_lists(folder.parent / "ImageSets", reading.faults)
            reading.annotations.append(
                Annotation(
                    source,
                    image,
                    [_read_shape(element) for element in root.findall("object")],
                    size=recorded_size(root.findtext("size/width"), root.findtext("size/height")),
                    split=lists[folder].get(source.relative_to(folder).with_suffix("").as_posix()),
                )
            )
    return {"cvat": cvat, "voc": reading}


def write_voc(splits: Mapping[str, Sequence[Field]], out: Path) -> None:
    """Annotations and ImageSets for fields whose images lie in `out/JPEGImages`."""
    for split, fields in splits.items():
        stems = [f.path.relative_to(out / "JPEGImages").with_suffix("").as_posix() for f in fields]
        for stem, field in zip(stems, fields, strict=True):
            write_bytes(out / "Annotations" / f"{stem}.xml", _to_xml(field))
        if split:
            write_bytes(
                out / "ImageSets" / "Main" / f"{split}.txt", "\n".join([*stems, ""]).encode()
            )


def _to_xml(field: Field) -> bytes:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    root = ElementTree.Element("annotation")
    add(root, folder="JPEGImages", filename=field.path.name)
    add(ElementTree.SubElement(root, "size"), width=field.width, height=field.height, depth=3)
    for box, label in zip(field.objects.boxes, field.objects.labels, strict=True):
        element = ElementTree.SubElement(root, "object")
        add(element, name=field.classes[label], difficult=0)
        corners = {tag: f"{value:.7g}" for tag, value in zip(_CORNERS, box.round(2), strict=True)}
        add(ElementTree.SubElement(element, "bndbox"), **corners)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"


def _read_root(source: Path) -> ElementTree.Element | None:
    """None for other XML, such as microscopes leave."""
    content, depth = io.BytesIO(read_bytes(source, MAX_LABEL_BYTES).lstrip()), 0
    try:
        events = defusedxml.ElementTree.iterparse(content, ("start", "end"))
        for event, element in events:
            if depth == 0 and element.tag not in ("annotation", "annotations"):
                return None
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise UserError(f"{source}: {TOO_DEEP}")
    except ElementTree.ParseError as error:
        raise UserError(f"{source}: not valid XML ({error})") from error
    return events.root


def _read_shape(element: ElementTree.Element) -> Shape:
    def text(tag: str) -> str:
        if (value := element.findtext(tag)) is None:
            raise KeyError(tag)
        return value.strip()

    if element.find("robndbox") is not None:  # roLabelImg
        x, y, w, h, angle = (
            _number(text(f"robndbox/{t}")) for t in ("cx", "cy", "w", "h", "angle")
        )
        corners = turned_box((x - w / 2, y - h / 2), (w, h), math.degrees(angle))
    else:
        x0, y0, x1, y1 = (_number(text(f"bndbox/{tag}")) for tag in _CORNERS)
        angle = _number(element.findtext("attributes/attribute[name='rotation']/value") or "0")
        corners = turned_box((x0, y0), (x1 - x0, y1 - y0), angle)
    return Shape.around(class_name(text("name")), *corners.T.tolist())


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _read_lists(image_sets: Path, faults: list[str]) -> dict[str, str]:
    """The split of each listed image."""
    folder = image_sets / "Main" if (image_sets / "Main").is_dir() else image_sets
    listed_in: dict[str, str] = {}
    for path in files_named(folder, [f"{name}.txt" for name in _LISTS]):
        name = path.stem.lower()
        stems = {line.replace("\\", "/") for line in read_label_lines(path) if line}
        if name == "train" and (
            twice := [s for s in stems if listed_in.get(s, "trainval") != "trainval"]
        ):
            faults.append(f"{path}: {len(twice)} images are held out too; they stay in train alone")
        listed_in |= dict.fromkeys(stems, name)
    return {stem: _LISTS[name] for stem, name in listed_in.items()}
