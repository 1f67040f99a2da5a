"""What lies round YOLO's label files: class names, and lists of the images in each split."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from mmspore.errors import UserError
from mmspore.io.files import read_text
from mmspore.io.folders import absolute

from .annotations import TOO_DEEP, class_name, read_label_lines
from .layout import SPLITS, Layout, files_named, recorded_path, split_named

MAX_YAML_BYTES = 1_000_000
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class RowFormat:
    # Class names by number; empty if nothing names them.
    names: dict[int, str]
    # Points in a row, and numbers to a point.
    point_shape: tuple[int, int] | None = None


class YoloConfig:
    """The data.yaml files in and just above a layout's folder, and Darknet's plain lists."""

    def __init__(self, layout: Layout, faults: list[str]) -> None:
        self._layout, self._faults = layout, faults
        self._described: dict[Path, RowFormat] = {}
        self._formats: dict[Path, RowFormat] = {}
        self._name_lists = cache(partial(files_named, names=NAME_LISTS))
        # The split of each listed folder or image.
        self._splits: dict[Path, str] = {}

        if layout.path.suffix.lower() in YAML:
            paths = [layout.path]
        else:
            paths = sorted(layout.with_suffix(*YAML), key=lambda path: path.stem != "data")
            near = (layout.root, *layout.root.parents[:2])
            paths += [folder / name for folder in near for name in ("data.yaml", "dataset.yaml")]
        for path in filter(Path.is_file, paths):
            if path.parent not in self._described and (content := _read_yaml(path)):
                self._described[path.parent] = _row_format(path, content)
                if path in layout.files:
                    self._list_splits(path, content)
        if not self._splits:
            lists = [path for path in layout.with_suffix(".txt") if path.parent == layout.root]
            for path in sorted(lists, key=lambda path: split_named([path.stem]) != "train"):
                if split := split_named([path.stem]):
                    self._list_splits(path, {split: path.name})

    def split_of(self, image: Path) -> str | None:
        return next(filter(None, map(self._splits.get, (image, *image.parents))), None)

    def row_format(self, folder: Path) -> RowFormat:
        """From the nearest list, since each split may number its classes in its own way."""
        if folder not in self._formats:
            steps = [p for p in (folder, *folder.parents) if p not in self._layout.root.parents[2:]]
            described = [self._described[step] for step in steps if step in self._described]
            found = next(iter([*described, *self._described.values()]), RowFormat({}))
            for step in steps:
                if step in self._described:
                    break
                if lists := self._name_lists(step):
                    names = map(class_name, filter(None, read_label_lines(lists[0])))
                    found = RowFormat(dict(enumerate(names)), found.point_shape)
                    break
            self._formats[folder] = found
        return self._formats[folder]

    def _list_splits(self, source: Path, content: dict[str, Any]) -> None:
        home = source.parent
        base = home / recorded_path(content.get("path") or ".")
        for split in SPLITS:
            entries = content.get(split) or (split == "val" and content.get("valid")) or []
            listed: list[Path] = []
            for entry in [entries] if isinstance(entries, str) else entries:
                found = _locate(entry, home, base)
                if found and found.suffix.lower() == ".txt":
                    lines = filter(None, read_label_lines(found))
                    listed += filter(None, (_locate(line, home, found.parent) for line in lines))
                elif found:
                    listed.append(found)
            for folder in sorted({path if path.is_dir() else path.parent for path in listed}):
                if not folder.is_relative_to(self._layout.root):
                    self._layout.add_folder(folder)
            earlier = {self._splits.setdefault(path, split) for path in listed} - {split}
            self._faults += [
                f"{source}: {split} lists images of {other}; they stay in {other} alone"
                for other in sorted(earlier)
            ]


def _read_yaml(path: Path) -> dict[str, Any] | None:
    """None if the file is about something else."""
    text = read_text(path, MAX_YAML_BYTES)
    try:
        # The base loader builds only text, lists and dicts: a class called `no` stays text.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if "names" not in text:
            return None
        cause = TOO_DEEP if isinstance(error, RecursionError) else " ".join(str(error).split())
        raise UserError(f"{path}: not valid YAML ({cause})") from error
    return content if isinstance(content, dict) and content.get("names") else None


def _row_format(path: Path, content: dict[str, Any]) -> RowFormat:
    names, shape = content["names"], content.get("kpt_shape")
    try:
        numbered = enumerate(names) if isinstance(names, list) else names.items()
        return RowFormat(
            dict(sorted((int(index), class_name(name.strip())) for index, name in numbered)),
            (int(shape[0]), int(shape[1])) if shape else None,
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}: `names` must be a list of class names, and `kpt_shape` two numbers"
        ) from error


def _locate(text: str, home: Path, base: Path) -> Path | None:
    """Where a listed path is now. Sets get moved, so its tail below `home` is tried first."""
    written = recorded_path(text)
    parts = [part for part in written.parts if part not in ("..", written.anchor)]
    # `test/images` must not shrink to `images`.
    shortest = max(
        (i for i, part in enumerate(parts) if split_named([part])), default=len(parts) - 1
    )
    tails = [home.joinpath(*parts[start:]) for start in range(shortest + 1)]
    return next((absolute(p) for p in [*tails, base / written] if text and p.exists()), None)
