"""Label files given as a command's inputs: folders, files, patterns, or the images themselves."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.folders import absolute, names_below_common_folder
from mmspore.io.images import is_image
from mmspore.io.results.folder import LABELS, read_run
from mmspore.records import Field, ImageRef

from .sets import read_labels


@dataclass(frozen=True)
class LabelInput:
    """An image with its field, or with the cause why its labels cannot be read, or unlabelled."""

    name: str
    path: Path
    field: Field | None = None
    cause: str = ""


def read_label_inputs(
    inputs: Sequence[Path | str], image_folders: Sequence[Path] = ()
) -> tuple[list[LabelInput], list[dict[str, Any]]]:
    """Each image once, named as `list_images` would, and run.json of any result folders read."""
    paths = [path for given in inputs for path in _expand(given)]
    files = defaultdict(list)
    for path in filter(Path.is_file, paths):
        files[path.parent].append(path)
    found = [each for path in paths if not path.is_file() for each in _read(path, image_folders)]
    found += [each for chosen in files.values() for each in _read_files(chosen, image_folders)]

    by_image: dict[ImageRef, LabelInput] = {}
    for each in sorted(found, key=_rank):
        by_image.setdefault(each.field.image if each.field else ImageRef(each.path), each)
    kept = list(by_image.values())
    if not any(each.field or each.cause for each in kept):
        raise UserError(f"{inputs[0]}: no labels found")
    names = [each.name for each in kept]
    if len(set(names)) < len(names):
        names = [
            # What follows the file's name tells apart the pictures in one file.
            name + each.name.rpartition(each.path.name)[2] * (each.path.name in each.name)
            for name, each in zip(
                names_below_common_folder([e.path for e in kept]), kept, strict=True
            )
        ]
    named = [
        replace(each, name=name, field=each.field and replace(each.field, name=name))
        for name, each in zip(names, kept, strict=True)
    ]
    folders = dict.fromkeys(path.parent if path.is_file() else path for path in paths)
    return sorted(named, key=lambda each: each.name), [_earlier_run(path) for path in folders]


def _expand(given: Path | str) -> list[Path]:
    """Windows shells pass patterns on as they were typed."""
    matches = [] if Path(given).exists() else glob.glob(str(given), recursive=True)  # noqa: PTH207
    return [absolute(match) for match in sorted(matches) or [str(given)]]


def _rank(each: LabelInput) -> tuple[bool, ...]:
    """Where inputs overlap, people's work goes before predictions, and both before nothing."""
    return not each.field, bool(each.field and each.field.origin == "predicted"), not each.cause


def _earlier_run(path: Path) -> dict[str, Any]:
    return read_run(path.parent if path.name == LABELS else path)


def _read(path: Path, image_folders: Sequence[Path]) -> list[LabelInput]:
    labelled = read_labels(path, images=image_folders, need_images=False)

    def name_of(file: Path) -> str:
        inside = file.is_relative_to(labelled.root)
        return file.relative_to(labelled.root).as_posix() if inside else file.name

    found = {field.name: LabelInput(field.name, field.path, field) for field in labelled.fields}
    # An earlier run's sample sheet also lists the images that have no label file now.
    earlier = {name: Path(image) for name, image in _earlier_run(path).get("inputs", {}).items()}
    others = earlier or {name_of(image): image for image in labelled.unlabelled}
    others = {name: image for name, image in others.items() if name not in found}
    for file, cause in labelled.skipped.items():
        namesakes = [name for name, image in others.items() if file.stem in _stems(image)]
        name = namesakes[0] if len(namesakes) == 1 else name_of(file)
        found.setdefault(name, LabelInput(name, others.pop(name, file), cause=cause))
    return [*found.values(), *(LabelInput(name, image) for name, image in others.items())]


def _read_files(files: list[Path], image_folders: Sequence[Path]) -> Iterator[LabelInput]:
    """Files of one folder. There may be thousands, so the folder is read once for them all."""
    by_stem = defaultdict(list)
    if len(files) > 1 or is_image(files[0]):
        for each in _read(files[0].parent, image_folders):
            for stem in _stems(each.path):
                by_stem[stem].append(each)
    for file in files:
        if is_image(file):
            yield from (each for each in by_stem[file.name] if each.path == file)
        elif len(namesakes := by_stem[file.stem]) == 1:
            yield namesakes[0]
        else:
            yield from _read(file, image_folders)


def _stems(image: Path) -> set[str]:
    """What the image's label file may be called, without its suffix."""
    return {image.stem, image.name}
