"""Reading labelled images in any format, as the labelling tool left them."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.folders import absolute, names_below_common_folder
from mmspore.io.images import image_size
from mmspore.records import Field, ImageRef

from .annotations import Annotation, Reading, read_label_json
from .checks import checked_objects, shared_classes, shared_parts
from .coco import is_coco, read_coco
from .label_studio import is_label_studio, read_label_studio
from .labelme import is_labelme, read_labelme
from .layout import SPLITS, Layout, place_of
from .originals import leaked_fields
from .saved_split import SAVED_SPLIT_NAME, SavedSplit
from .voc import read_xml
from .yolo import read_yolo
from .yolo_config import YAML

logger = logging.getLogger(__name__)
_FAULTS_LOGGED = 10
_WHOLE_SETS = {"coco": (is_coco, read_coco), "label studio": (is_label_studio, read_label_studio)}


@dataclass(frozen=True, eq=False)
class LabelledSet:
    root: Path
    # labelme, coco, label studio, cvat, voc or yolo.
    format: str
    classes: tuple[str, ...]
    fields: tuple[Field, ...]
    # The train, val and test splits that the data declares. Empty ones have no key.
    splits: dict[str, tuple[Field, ...]]
    # Images that are left out for want of a readable label file.
    unlabelled: tuple[Path, ...]
    # One line each, naming the file.
    faults: tuple[str, ...]
    # Label files and images that could not be read, with the cause. These are among the faults.
    skipped: dict[Path, str] = dataclasses.field(default_factory=dict)


def read_labels(
    path: Path | str,
    *,
    images: Sequence[Path] = (),
    need_images: bool = True,
    keep_empty: bool = False,
) -> LabelledSet:
    """Read a folder or file of labels in any format, and log what is wrong with it.

    `images` are further folders in which to look for the pictures. Without `need_images`, a
    Labelme file whose image is gone still gives a field, of the size that it records. `keep_empty`
    says that the images on which an export marks nothing are empty fields, and not still to do.
    """
    labelled = scan_labels(path, images=images, need_images=need_images, keep_empty=keep_empty)
    for fault in labelled.faults[:_FAULTS_LOGGED]:
        logger.warning(fault)
    if (more := len(labelled.faults) - _FAULTS_LOGGED) > 0:
        logger.warning(f"{more} more faults; `mmspore dataset check` lists them all")
    if labelled.unlabelled:
        logger.warning(f"{path}: {len(labelled.unlabelled)} unlabelled images are left out")
    return labelled


def scan_labels(
    path: Path | str,
    *,
    images: Sequence[Path] = (),
    need_images: bool = True,
    keep_empty: bool = False,
) -> LabelledSet:
    """`read_labels` without the log."""
    image_folders = [absolute(folder) for folder in images]
    layout = Layout(absolute(path), image_folders)
    label_format, reading = _read_best_format(layout, need_images)
    if layout.result_files and reading.annotations:
        logger.info(f"{path}: the labels in result folders below it are not read")
    elif layout.result_files:
        layout.files += layout.result_files
        label_format, reading = _read_best_format(layout, need_images)
    annotations = _one_for_each_image(reading)
    unmarked = set() if keep_empty else _unmarked(annotations, label_format)
    if unmarked:
        doubt = (
            f"{path}: {len(unmarked)} of {len(annotations)} images have nothing marked, so they "
            "are taken as not yet labelled. If they are empty fields, make a copy that says so: "
            "mmspore dataset convert LABELS --keep-empty --to labelme --out NEW"
        )
        if not (annotations := [each for each in annotations if each not in unmarked]):
            raise UserError(doubt)
        reading.faults.insert(0, doubt)
    sizes = {}
    for each in annotations:
        with reading.skipping_if_bad(each.image):
            is_gone = not (need_images or each.image.exists())
            sizes[each.picture] = each.size if is_gone and each.size else image_size(each.picture)
    annotations = [each for each in annotations if each.picture in sizes]
    if not annotations:
        no_labels = f"{path}: no Labelme, COCO, YOLO, Pascal VOC, CVAT or Label Studio labels found"
        raise UserError(next(iter(reading.skipped.values()), no_labels))

    # Folders sort test before train, but it is train's order of classes that users know.
    annotations.sort(key=lambda each: (each.split or layout.split_of(each.source)) != "train")
    classes = shared_classes(annotations)
    parts = shared_parts(annotations)
    names = _names(annotations, [layout.root, *image_folders])
    fields = {}
    is_one_file = label_format in (*_WHOLE_SETS, "cvat")
    for name, each in sorted(zip(names, annotations, strict=True), key=lambda pair: pair[0]):
        size = sizes[each.picture]
        with reading.skipping_if_bad(each.image if is_one_file else each.source):
            objects, found = checked_objects(each, size, classes, parts)
            where = f"{each.source}, {each.image.name}" if is_one_file else each.source
            reading.faults += [f"{where}: {fault}" for fault in found]
            fields[each] = Field(
                name, each.picture, *size, classes, objects, each.origin, partial=each.partial
            )
    faults = [*reading.skipped.values(), *reading.faults]
    if not fields:
        raise UserError(faults[0])

    splits = _declared_splits(fields, layout, faults)
    is_whole_set = is_one_file or layout.path.is_dir() or _is_yaml(layout)
    labelled = {field.path for field in fields.values()}
    folders = {image.parent for image in labelled}
    unlabelled = [
        image
        for image in (layout.index.images if is_whole_set else ())
        if image not in labelled and (image.parent in folders or image.is_relative_to(layout.path))
    ]
    return LabelledSet(
        layout.root,
        label_format,
        classes,
        tuple(fields.values()),
        splits,
        tuple(unlabelled),
        tuple(faults),
        reading.skipped,
    )


def _unmarked(annotations: Sequence[Annotation], label_format: str) -> set[Annotation]:
    """In YOLO and VOC an empty file means an empty field, but some tools export one for all."""
    empty = {each for each in annotations if not each.shapes}
    if label_format in ("yolo", "voc") and len(annotations) / 2 < len(empty) < len(annotations):
        return empty
    return {each for each in empty if each.unmarked}


def _is_yaml(layout: Layout) -> bool:
    return layout.path.suffix.lower() in YAML


def _read_best_format(layout: Layout, need_images: bool) -> tuple[str, Reading]:
    """Of several formats in one folder, the richest, unless it covers few of the images."""
    readings = {"labelme": Reading(), "coco": Reading(), "label studio": Reading()}
    if not _is_yaml(layout):
        for source in layout.with_suffix(".json"):
            content = None
            with readings["labelme"].skipping_if_bad(source):
                content = read_label_json(source)
                if is_labelme(content):
                    read_labelme(source, content, layout, readings["labelme"], need_images)
            for name, (fits, read) in _WHOLE_SETS.items():
                if content is None and source in readings["labelme"].skipped:
                    # It is too broken to tell which it was.
                    readings[name].skipped[source] = readings["labelme"].skipped[source]
                elif fits(content):
                    with readings[name].skipping_if_bad(source):
                        read(source, content, layout, readings[name])
        readings |= read_xml(layout)
    readings["yolo"] = read_yolo(layout)

    covered = {name: {each.image for each in r.annotations} for name, r in readings.items()}
    most = max(map(len, covered.values()))
    if not most:
        return max(readings.items(), key=lambda item: len(item[1].skipped))
    chosen = next(name for name in readings if 2 * len(covered[name]) > most)
    for name, images in covered.items():
        if missed := images - covered[chosen]:
            readings[chosen].faults.append(
                f"{layout.root}: read as {chosen}, so {len(missed)} images with only {name} "
                f"labels are left out, such as {min(missed).name}"
            )
        elif images and name != chosen:
            logger.info(f"{layout.root}: holds {name} labels too; the {chosen} ones are read")
    return chosen, readings[chosen]


def _one_for_each_image(reading: Reading) -> list[Annotation]:
    def rank(each: Annotation) -> tuple[bool, ...]:
        # People's work before predictions; COCO's keypoint file before its box file.
        has_points = any(shape.has_points for shape in each.shapes)
        own_name = each.source.stem in (each.image.stem, each.image.name)
        far = place_of(each.source.parent.parts) != place_of(each.image.parent.parts)
        return each.origin == "predicted", not own_name, far, each.split != "train", not has_points

    chosen: dict[ImageRef, Annotation] = {}
    for each in sorted(reading.annotations, key=rank):
        first = chosen.setdefault(each.picture, each)
        if first is each:
            continue
        same_boxes = [s.box for s in first.shapes] == [s.box for s in each.shapes]
        in_two_splits = first.split and each.split and first.split != each.split
        if in_two_splits or not (same_boxes or each.origin == "predicted"):
            reading.faults.append(
                f"{each.source}: {each.image.name} is also labelled in {first.source}, "
                "which is the one that is read"
            )
        first.split = first.split or each.split
    return sorted(chosen.values(), key=lambda each: each.image)


def _names(annotations: Sequence[Annotation], folders: Sequence[Path]) -> list[str]:
    """As `list_images` would name the images, or as they were named when they were measured."""
    images = [each.image for each in annotations]
    from_common = names_below_common_folder(images)
    by_path = []
    for image, fallback in zip(images, from_common, strict=True):
        folder = next((folder for folder in folders if folder in image.parents), None)
        by_path.append(image.relative_to(folder).as_posix() if folder else fallback)
    stored = []
    for each, name in zip(annotations, by_path, strict=True):
        # Names become paths of output files, so one from a file may not lead out of a folder.
        usable = isinstance(each.name, str) and not re.search(
            r"^$|^/|^\w:|\\|(^|/)\.\./", each.name
        )
        moved = each.source.parent == each.image.parent and name.endswith(f"/{each.name}")
        stored.append(str(each.name) if usable and not moved else name)
    # Pictures of one file differ only in their planes.
    by_plane = [
        name + "".join(f" {axis} {at + 1}" for axis, at in each.plane.items())
        for each, name in zip(annotations, from_common, strict=True)
    ]
    return next((names for names in (stored, by_path) if len(set(names)) == len(names)), by_plane)


def _declared_splits(
    fields: dict[Annotation, Field], layout: Layout, faults: list[str]
) -> dict[str, tuple[Field, ...]]:
    chosen = {
        field: each.split or layout.split_of(each.source) or layout.split_of(each.image)
        for each, field in fields.items()
    }
    # A lone folder called `test` among others is just a name.
    if "train" not in chosen.values() and not all(chosen.values()):
        chosen = {field: each.split for each, field in fields.items()}
    if (saved_path := layout.root / SAVED_SPLIT_NAME).is_file():
        saved = SavedSplit.read(saved_path).images
        chosen = {field: saved.get(field.name, split) for field, split in chosen.items()}
    elif any(chosen.values()) and (loose := [f for f, split in chosen.items() if not split]):
        faults.append(
            f"{layout.root}: {len(loose)} labelled images are in no split, so they are neither "
            f"trained on nor scored, such as {loose[0].name}"
        )
    splits = {name: tuple(f for f, split in chosen.items() if split == name) for name in SPLITS}
    splits = {name: members for name, members in splits.items() if members}
    faults += [
        f"{field.path}: a leak: it shares its original with the held-out {other.name}, "
        "so it is left out of its split"
        for field, other in leaked_fields(splits).items()
    ]
    return splits
