"""Writing a labelled set, images included, in any of the four formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from mmspore.io.files import write_bytes
from mmspore.records import Field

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
            (out / IMAGE_FOLDERS[label_format].format(split), field.name, field.path)
            for split, field in listed
        ]
    )
    copied: dict[str, list[Field]] = {}
    progress = tqdm(listed, desc="Copying", unit="image", delay=1)
    for (split, field), path in zip(progress, paths, strict=True):
        write_bytes(path, field.path.read_bytes())
        name = path.relative_to(out).as_posix()
        image = replace(field.image, path=path)
        copied.setdefault(split, []).append(replace(field, name=name, image=image))
    if label_format == "labelme":
        for fields in copied.values():
            for field in fields:
                write_labelme(field, field.path.with_suffix(".json"))
    else:
        {"coco": write_coco, "yolo": write_yolo, "voc": write_voc}[label_format](copied, out)


def _free_paths(wanted: Sequence[tuple[Path, str, Path]]) -> list[Path]:
    """A path for each (folder, name, source). No two share a stem, as label files go by it."""
    paths, used = [], Counter[str]()
    for folder, name, source in wanted:
        parts = [
            part for part in place_of(PurePosixPath(name).parent.parts) if not split_named([part])
        ]
        path = folder.joinpath(*parts, source.name)
        while used[key := str(path.with_suffix("")).casefold()]:
            used[key] += 1
            path = path.with_stem(f"{path.stem}-{used[key]}")
        used[key] += 1
        paths.append(path)
    return paths
