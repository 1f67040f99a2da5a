"""Where labelling tools put things: which image a label file means, and which split it is in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.folders import absolute, is_passed_over, is_result_folder, walk_files
from mmspore.io.images import is_image
from mmspore.io.results.folder import LABELS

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


def files_named(folder: Path, names: Sequence[str]) -> list[Path]:
    """Those of the lower-case `names` that `folder` holds, in any case, as Windows would find."""
    present = {path.name.lower(): path for path in folder.glob("*.*")}
    return [present[name] for name in names if name in present and present[name].is_file()]


def place_of(folders: Sequence[str]) -> tuple[str, ...]:
    """Folder names without those like `images` and `labels`: a pair of files shares one place."""
    return tuple(name for name in folders if name.casefold() not in _IMAGE_FOLDERS | _LABEL_FOLDERS)


def lies_beside_train(path: Path) -> bool:
    """Whether a file or folder next to this one is named as a training split."""
    return any(split_in_name(other) == "train" for other in path.parent.glob(f"*{path.suffix}"))


def split_in_name(path: Path) -> str | None:
    """The split that a folder's name, or a word of a file's name, stands for."""
    return split_named([path.name] if path.is_dir() else re.split(r"[\W_]+", path.stem))


class ImageIndex:
    """Images by name and by stem, as label files refer to them."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.images: dict[Path, None] = {}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
        # The last name of each place that holds images.
        self._leaves: set[str] = set()
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        for image in filter(is_image, files):
            if image not in self.images:
                self.images[image], place = None, place_of(image.parent.parts)
                self._leaves.add(place[-1])
                for key in map(_name_key, (image.name, image.stem)):
                    self._by_name[key].append(image)
                    self._by_place[place, key].append(image)

    def candidates(self, source: Path, written: Path, split: str | None) -> list[Path]:
        """The images that `source` may mean by `written`, which may have changed its suffix."""
        key, place = _name_key(written.name), place_of(source.parent.parts)
        if key not in self._by_name and is_image(written):
            key = _name_key(written.stem)
        if len(written.parts) == 1 and not split and (place, key) in self._by_place:
            return self._by_place[place, key]
        # If `plate1` has images but not this one, a namesake in `plate2` is another image.
        homes = {leaf for leaf in self._leaves if split_named([leaf]) == split} if split else set()
        for leaf in (*place[-1:], *place_of(written.parent.parts)[-1:]):
            if leaf in self._leaves and not (split and homes):
                homes = {leaf}
        return [
            image
            for image in self._by_name.get(key, ())
            if not homes or homes.intersection(image.parts) or image.parent == source.parent
        ]


class Layout:
    """The label files that a user's path stands for, and the images that they may describe."""

    def __init__(self, path: Path, image_folders: Sequence[Path] = ()) -> None:
        for given in (path, *image_folders):
            if not given.exists():
                raise UserError(f"{given}: no such file or folder")
        self.path, self._image_folders = path, image_folders
        self.root = path if path.is_dir() else path.parent
        # The labels that earlier runs wrote below the root, which are kept out of `files`.
        self.result_files: list[Path] = []
        if path.is_file() and path.suffix.lower() in _LABEL_SUFFIXES:
            self.files = [path]
        elif is_image(path) and path.is_file():
            self.files = [file for file in self._below if file.stem in (path.stem, path.name)]
        else:
            files = [file for file in self._below if not is_image(file)]
            folders = {
                folder
                for parent in {f.parent for f in files}
                for folder in (parent, *parent.parents)
            }
            results = {f for f in folders if f.name == LABELS and is_result_folder(f.parent)}
            results.difference_update([self.root, *self.root.parents])
            self.files = []
            for file in files:
                is_result = results and not results.isdisjoint(file.parents)
                (self.result_files if is_result else self.files).append(file)

    @cached_property
    def index(self) -> ImageIndex:
        """Made on demand: one label file that points straight at its image needs no search."""
        index = ImageIndex(self._below)
        for folder in self._image_folders:
            index.add(walk_files(folder) if folder.is_dir() else [folder])
        return index

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def add_folder(self, folder: Path) -> None:
        """Take in a folder of images from elsewhere, with the labels that go with it."""
        files = _files_with_twins(folder)
        self.index.add(files)
        self.files = list(dict.fromkeys(self.files + [f for f in files if not is_image(f)]))

    def image_for(self, source: Path, *recorded: str, split: str | None = None) -> Path:
        """The image that a label file means by the first of the `recorded` paths to fit one."""
        paths = [recorded_path(text) for text in recorded if text]
        for written in paths:
            if is_image(written) and (direct := absolute(source.parent / written)).is_file():
                return direct
            index = self.index if self.index.images else self._next_door
            if candidates := index.candidates(source, written, split):
                return _nearest(candidates, source, written)
        raise UserError(f"{source}: cannot find its image, {paths[0].name if paths else 'unnamed'}")

    def split_of(self, path: Path) -> str | None:
        """The split that the folders of a file name."""
        inside = path.parent.parts[len(self.root.parts) :] if path.is_relative_to(self.root) else ()
        return split_named(inside) or self._own_split

    @cached_property
    def _own_split(self) -> str | None:
        """val or test, if the root is that part of a larger set."""
        for step in (self.root, self.root.parent):
            if (split := split_named([step.name])) in ("val", "test") and lies_beside_train(step):
                return split
        return None

    @cached_property
    def _below(self) -> list[Path]:
        return _files_with_twins(self.root)

    @cached_property
    def _next_door(self) -> ImageIndex:
        """For labels given without any image: those in the folders next to theirs."""
        above = self.root.parent
        files = [] if is_result_folder(above) else [*above.glob("*"), *above.glob("*/*")]
        return ImageIndex(f for f in files if not (is_passed_over(f) or is_passed_over(f.parent)))


def _name_key(name: str) -> str:
    # macOS stores `é` as two characters, and Windows ignores case.
    return unicodedata.normalize("NFC", name).casefold()


def _files_with_twins(folder: Path) -> list[Path]:
    """The files below `folder` and its twin: `images/val` for `labels/val`, and the reverse."""
    folders = [folder]
    for step in (folder, *folder.parents[:2]):
        for kind, other in ((_LABEL_FOLDERS, _IMAGE_FOLDERS), (_IMAGE_FOLDERS, _LABEL_FOLDERS)):
            if step.name.casefold() in kind:
                siblings = [s for s in sorted(step.parent.glob("*")) if s.name.casefold() in other]
                folders += [sibling / folder.relative_to(step) for sibling in siblings]
    return [file for each in folders if each.is_dir() for file in walk_files(each)]


def _nearest(images: list[Path], source: Path, written: Path) -> Path:
    if len(images) == 1:
        return images[0]

    def shared(first: Iterable[str], second: Iterable[str]) -> int:
        same = [a == b for a, b in zip(first, second, strict=False)]
        return [*same, False].index(False)

    def closeness(image: Path) -> tuple[int, ...]:
        folders, own = image.parent.parts, source.parent.parts
        return (
            folders == own,
            shared(folders[::-1], written.parent.parts[::-1]),
            place_of(folders) == place_of(own),
            shared(folders, own),
            shared(folders[::-1], own[::-1]),
        )

    best, second = sorted(images, key=closeness, reverse=True)[:2]
    if closeness(best) == closeness(second):
        raise UserError(f"{source}: cannot tell whether it describes {best} or {second}")
    return best
