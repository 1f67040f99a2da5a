"""Writing a labelled set, images included, in any of the four formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from mmspore.io.files import write_bytes
from mmspore.io.images import read_image, write_image
from mmspore.records import Field, ImageRef

from .coco import write_coco
from .labelme import write_labelme
from .layout import place_of, split_named
from .voc import write_voc
from .yolo import write_yolo

# Where each format keeps the images of a split, whose name may be empty.
IMAGE_FOLDERS = {"labelme": "./{}", "coco": "images/{}", "yolo": "./{}/images", "voc": "JPEGImages"}


def write_labels(splits: Mapping[str, Sequence[Field]], label_format: str, out: Path) -> None:
    """Copy the images to `out` and label them there. Fields in no split go under the key ""."""
    listed = [(split, field) for split, fields in splits.items() for field in fields]
    paths = _free_paths(
        [
            (out / IMAGE_FOLDERS[label_format].format(split), field.name, _file_name(field))
            for split, field in listed
        ]
    )
    copied: dict[str, list[Field]] = {}
    progress = tqdm(listed, desc="Copying", unit="image", delay=1)
    for (split, field), path in zip(progress, paths, strict=True):
        if _is_whole_file(field):
            write_bytes(path, field.path.read_bytes())
        else:
            write_image(path, read_image(field.image))
        name = path.relative_to(out).as_posix()
        copied.setdefault(split, []).append(replace(field, name=name, image=ImageRef(path)))
    if label_format == "labelme":
        for fields in copied.values():
            for field in fields:
                write_labelme(field, field.path.with_suffix(".json"))
    else:
        {"coco": write_coco, "yolo": write_yolo, "voc": write_voc}[label_format](copied, out)


def _is_whole_file(field: Field) -> bool:
    """One field of a microscope's file is saved alone, as other tools could not pick it out."""
    return field.image == ImageRef(field.path) and f"{field.path.name}/" not in field.name


def _file_name(field: Field) -> str:
    return field.path.name if _is_whole_file(field) else f"{PurePosixPath(field.name).stem}.png"


def _free_paths(wanted: Sequence[tuple[Path, str, str]]) -> list[Path]:
    """A path for each (folder, name, file name). No two share a stem, as label files go by it."""
    paths, used = [], Counter[str]()
    for folder, name, file in wanted:
        parts = [
            part for part in place_of(PurePosixPath(name).parent.parts) if not split_named([part])
        ]
        path = folder.joinpath(*parts, file)
        while used[key := str(path.with_suffix("")).casefold()]:
            used[key] += 1
            path = path.with_stem(f"{path.stem}-{used[key]}")
        used[key] += 1
        paths.append(path)
    return paths
