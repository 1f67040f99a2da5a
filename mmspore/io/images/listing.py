"""Every field of every file that a user points at, with a name."""

import glob
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Literal

from mmspore.errors import UserError
from mmspore.io.folders import absolute, is_passed_over, names_below_common_folder, walk_files
from mmspore.records import ImageRef

from .channels import chosen_channel
from .formats import PICTURE_SUFFIXES, READ_FORMATS, is_image, open_file
from .series import Series

# What a microscope calls a position that nobody named.
_UNNAMED = re.compile(r"(image|series|pos|position|scene|scanregion|p|s)?[\W_]*\d*", re.IGNORECASE)
_LONGEST_TITLE = 60

Pages = Literal["depths", "times"] | None


def list_images(
    inputs: Sequence[Path | str],
    exclude: Sequence[Path] = (),
    channel: str | int | None = None,
    pages: Pages = None,
) -> dict[str, ImageRef]:
    """The fields in files, folders and glob patterns, by name, in order.

    A file of one field goes by its own name, and the others as `plate.nd2/pos03/t012`. A file that
    cannot be read is listed too, and fails when it is read. `pages` says what the pages of a TIFF
    are, where the file does not.
    """
    return {
        name + ending: ref
        for name, path in _image_files(inputs, exclude).items()
        for ending, ref in _fields(path, channel, pages).items()
    }


def _fields(path: Path, channel: str | int | None, pages: Pages) -> dict[str, ImageRef]:
    """One file's fields, by what each adds to the file's name."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return {"": ImageRef(path)}
    try:
        found = open_file(path).series
    except UserError:
        return {"": ImageRef(path)}
    fields = {}
    for number, series in enumerate(found):
        place = f"/{_place_name(series, number, len(found))}" if len(found) > 1 else ""
        chosen = chosen_channel(path, series, channel)
        paged = pages == "times" and series.unstated_depths and series.times == 1
        fused = pages == "depths" and series.unstated_depths
        frames = series.depths if paged else series.times
        for frame in range(frames):
            if frame not in series.elsewhere:
                ending = f"{place}/t{_numbered(frame, frames, 3)}" if frames > 1 else place
                time, depth = (0, frame) if paged else (frame, None)
                fields[ending] = ImageRef(path, number, time, depth, chosen, fused)
    return fields


def _place_name(series: Series, number: int, count: int) -> str:
    """Such as `pos03`, `B03_pos14` or `pos02_control`."""
    named = not (series.well or _UNNAMED.fullmatch(series.title))
    title = re.sub(r"[^\w.+-]+", "_", series.title)[-_LONGEST_TITLE:].strip("_.") if named else ""
    return "_".join(filter(None, (series.well, f"pos{_numbered(number, count, 2)}", title)))


def _numbered(index: int, count: int, digits: int) -> str:
    """From 1, as microscopes count, and padded so that names sort in order."""
    return str(index + 1).zfill(max(digits, len(str(count))))


def _image_files(inputs: Sequence[Path | str], exclude: Sequence[Path] = ()) -> dict[str, Path]:
    """The image files among files, folders and glob patterns, by name, sorted.

    A name is the path below the input folder. If two inputs would give one name, all names
    start from the folder that the images share. Folders in `exclude` are not entered.
    """
    names: dict[Path, str] = {}
    for given in inputs:
        found = list(_images_in(absolute(given), exclude))
        if not found:
            raise UserError(f"{given}: no images found (looked for {READ_FORMATS})")
        for path, folder in found:
            names.setdefault(path, path.relative_to(folder).as_posix())
    if len(set(names.values())) < len(names):
        names = dict(zip(names, names_below_common_folder(list(names)), strict=True))
    return dict(sorted((name, path) for path, name in names.items()))


def _images_in(given: Path, exclude: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each image with the folder that its name starts from."""
    if given.exists():
        folder, matches = given if given.is_dir() else given.parent, [given]
    elif glob.has_magic(str(given)):
        # Windows shells leave patterns for the program to expand.
        folder = next(parent for parent in given.parents if parent.is_dir())
        matches = [
            match
            for match in folder.glob(given.relative_to(folder).as_posix())
            if not any(
                is_passed_over(step) or step in map(absolute, exclude)
                for step in takewhile(folder.__ne__, [match, *match.parents])
            )
        ]
    else:
        raise UserError(f"{given}: no such file or folder")
    for match in matches:
        paths = walk_files(match, exclude) if match.is_dir() else [match]
        yield from ((p, folder) for p in paths if is_image(p) and not p.name.startswith("._"))
