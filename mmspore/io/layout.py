"""Where labelling tools put things: which image a label file means, and which split it is in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from mmspore.errors import UserError

from .folders import absolute, is_passed_over, is_result_folder, walk_files
from .images import is_image
from .results import LABELS

SPLITS = ("train", "val", "test")
_SPLIT_NAME = re.compile(r"(train|val|test)(?:ing|id|idation|val)?(?:[_ -]?(?:set|\d{4}))?")
_IMAGE_FOLDERS = {"images", "image", "img", "imgs", "jpegimages"}
_LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "json", "xml", "txt"}
_LABEL_SUFFIXES = (".json", ".xml", ".txt")


def split_named(words: Iterable[str]) -> str | None:
    """The split that the last telling folder name, or word of a file name, stands for."""
    matches = [match for word in words if (match := _SPLIT_NAME.fullmatch(word.casefold()))]
    return matches[-1][1] if matches else None


def recorded_path(text: str) -> Path:
    """A path written on any operating system."""
    return Path(text.strip().replace("\\", "/"))


def place_of(folders: Sequence[str]) -> tuple[str, ...]:
    """Folder names without those like `images` and `labels`: a pair of files shares one place."""
    return tuple(name for name in folders if name.casefold() not in _IMAGE_FOLDERS | _LABEL_FOLDERS)


class Layout:
    """The label files that a user's path stands for, and the images that they may describe."""

    def __init__(self, path: Path, image_folders: Sequence[Path] = ()) -> None:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        self.path = path
        self.root = path if path.is_dir() else path.parent
        self.images: list[Path] = []
        self._known: set[Path] = set()
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._places: set[tuple[str, ...]] = set()

        files = list(walk_files(self.root))
        for folder in self._twin_folders(self.root):
            files += walk_files(folder)
        self._index(files)
        for folder in image_folders:
            self.add_images(folder)

        if path.is_file() and path.suffix.lower() in _LABEL_SUFFIXES:
            self.files = [path]
        else:
            # What an earlier run predicted counts only where there are no other labels.
            self.files = [file for file in files if not is_image(file)]
            folders = {folder for file in self.files for folder in file.parents}
            results = {f for f in folders if f.name == LABELS and is_result_folder(f.parent)}
            own = [file for file in self.files if results.isdisjoint(file.parents)]
            if any(self._by_name.get(file.stem.casefold()) for file in own):
                self.files = own

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def add_images(self, path: Path) -> None:
        self._index(walk_files(path) if path.is_dir() else [path])

    def add_folder(self, folder: Path) -> None:
        """Take in a folder of images from elsewhere, with the labels that go with it."""
        files = [f for each in (folder, *self._twin_folders(folder)) for f in walk_files(each)]
        self._index(files)
        self.files = list(dict.fromkeys(self.files + [f for f in files if not is_image(f)]))

    def image_for(self, source: Path, *recorded: str, split: str | None = None) -> Path:
        """The image that a label file means by the first of the `recorded` paths to fit one."""
        place = place_of(source.parent.parts)
        for text in filter(None, recorded):
            written = recorded_path(text)
            direct = absolute(source.parent / written)
            if direct in self._known or (is_image(direct) and direct.is_file()):
                return direct
            name = written.name.casefold()
            named = self._by_name.get(name) or self._siblings.get(name, [])
            if not named and is_image(written):
                named = self._by_name.get(written.stem.casefold(), [])
            if len(written.parts) == 1 and place in self._places and split is None:
                # The label file has images of its own; a namesake elsewhere is another image.
                named = [
                    image for image in named if place_of(image.parent.parts)[: len(place)] == place
                ]
            if named:
                return _nearest(named, source, written, split)
        wanted = PureWindowsPath(next(filter(None, recorded), source.stem)).name
        raise UserError(f"{source}: cannot find its image, {wanted}")

    def split_of(self, path: Path) -> str | None:
        """The split that the folders of a file name."""
        inside = path.relative_to(self.root).parent.parts if self.root in path.parents else ()
        return split_named(inside) or self._own_split

    @cached_property
    def _own_split(self) -> str | None:
        """val or test, if the root is that part of a set whose train part lies next to it."""
        for step in (self.root, self.root.parent):
            split = split_named([step.name])
            if split in ("val", "test") and any(
                split_named([sibling.name]) == "train" for sibling in step.parent.iterdir()
            ):
                return split
        return None

    def _index(self, files: Iterable[Path]) -> None:
        for image in filter(is_image, files):
            if image not in self._known:
                self._known.add(image)
                self.images.append(image)
                self._places.add(place_of(image.parent.parts))
                for key in (image.name, image.stem):
                    self._by_name[key.casefold()].append(image)

    @cached_property
    def _siblings(self) -> dict[str, list[Path]]:
        """For labels given without any image: those in the folders next to theirs, by name."""
        by_name = defaultdict(list)
        if not self.images and not is_result_folder(self.root.parent):
            for image in [*self.root.parent.glob("*"), *self.root.parent.glob("*/*")]:
                if is_image(image) and not (is_passed_over(image) or is_passed_over(image.parent)):
                    for key in (image.name, image.stem):
                        by_name[key.casefold()].append(image)
        return by_name

    @staticmethod
    def _twin_folders(folder: Path) -> list[Path]:
        """`images/val` for `labels/val`, and the other way round."""
        for step in (folder, *folder.parents[:2]):
            for kind, other in ((_LABEL_FOLDERS, _IMAGE_FOLDERS), (_IMAGE_FOLDERS, _LABEL_FOLDERS)):
                if step.name.casefold() in kind:
                    twins = [
                        sibling / folder.relative_to(step)
                        for sibling in sorted(step.parent.iterdir())
                        if sibling.name.casefold() in other
                    ]
                    return [twin for twin in twins if twin.is_dir()]
        return []


def _nearest(images: list[Path], source: Path, written: Path, split: str | None) -> Path:
    if len(images) == 1:
        return images[0]

    def shared(first: Iterable[str], second: Iterable[str]) -> int:
        same = [a == b for a, b in zip(first, second, strict=False)]
        return [*same, False].index(False)

    def closeness(image: Path) -> tuple[int, ...]:
        folders, own = image.parent.parts, source.parent.parts
        return (
            shared(folders[::-1], written.parent.parts[::-1]),
            split is not None and split_named(folders[-3:]) == split,
            place_of(folders) == place_of(own),
            shared(folders, own),
            shared(folders[::-1], own[::-1]),
        )

    best, second = sorted(images, key=closeness, reverse=True)[:2]
    if closeness(best) == closeness(second):
        raise UserError(f"{source}: cannot tell whether it describes {best} or {second}")
    return best
