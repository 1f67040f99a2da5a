"""Walking the folders that users bring, past what is not theirs."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.results.folder import OVERLAYS, PRIVATE, RUN_FILE

MAX_DEPTH = 32
_SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "__pycache__"}
# The folders of pictures that measuring writes beside its run.json.
_RESULT_PICTURES = {OVERLAYS, "plots"}


def absolute(path: Path | str) -> Path:
    """Without `..`, but with links kept: a linked image goes by the name that the user sees."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def is_result_folder(folder: Path) -> bool:
    # A run that was stopped has no run.json yet, and a copy may lack the hidden folder.
    return (folder / PRIVATE).is_dir() or (folder / RUN_FILE).is_file()


def is_passed_over(path: Path) -> bool:
    """Whether a file or folder is hidden, the system's, or holds pictures that we drew."""
    return (
        path.name.startswith(".")
        or path.name.casefold() in _SYSTEM_FOLDERS
        or (path.name in _RESULT_PICTURES and is_result_folder(path.parent))
    )


def walk_files(folder: Path, exclude: Sequence[Path] = ()) -> Iterator[Path]:
    """The user's files below `folder`, sorted. Links are followed, but not round a loop."""
    excluded = {path.resolve() for path in exclude}

    def walk(current: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        real = current.resolve()
        if above and (real in above or real in excluded):
            return
        if len(above) > MAX_DEPTH:
            raise UserError(f"{current}: folders are nested more than {MAX_DEPTH} deep")
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError as error:
            raise UserError(f"{current}: cannot list it ({error.strerror})") from error
        for entry in entries:
            path = current / entry.name
            if is_passed_over(path):
                continue
            if entry.is_dir():
                yield from walk(path, (*above, real))
            elif entry.is_file() or entry.is_symlink():
                yield path

    return walk(folder, ())


def names_below_common_folder(paths: Sequence[Path]) -> list[str]:
    """Each absolute path from the deepest folder that holds them all, with forward slashes."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(path.parts[shared:]).replace(":\\", "") for path in paths]
