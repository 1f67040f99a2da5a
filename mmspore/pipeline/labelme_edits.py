"""Files of a result's labels/ that were corrected in Labelme, taken in as edits."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from mmspore.errors import UserError
from mmspore.io.files import file_digest, write_bytes
from mmspore.io.labels import read_labels
from mmspore.io.labels.labelme import is_untouched_prediction
from mmspore.io.results.folder import EDITS, RUN_FILE, ResultFolder
from mmspore.records import Field

from .edits import Edits
from .sources import ImageError, Pixels


class EditedRun(Protocol):
    """What this needs of a `Run`."""

    folder: ResultFolder

    @property
    def label_files(self) -> dict[str, str]: ...
    def predicted(self, name: str, pixels: Pixels | None = None) -> Field: ...
    def edits(self, name: str) -> Edits: ...
    def edits_path(self, name: str) -> Path: ...
    def save_edits(self, name: str, edits: Edits) -> None: ...


def take_corrections(run: EditedRun, name: str, pixels: Pixels | None = None) -> None:
    """If a person has changed the image's label file since it was last taken in."""
    file = run.label_files.get(name)
    if not (file and run.folder.is_edited(file)):
        return
    path, edits = run.folder.path / file, run.edits(name)
    if is_untouched_prediction(path) or (content := file_digest(path)) == edits.taken[0]:
        return
    # The file holds the edits that it was written from. Any made since then must outlast it.
    if edits.key == edits.taken[1] or not _has_newer_edits(run, name):
        edits = Edits()
    predicted = run.predicted(name, pixels)
    try:
        edits = edits.with_field(predicted, read_labels(path, need_images=False).fields[0])
    except UserError as error:
        raise ImageError(f"{file}: {str(error).removeprefix(f'{path}: ')}") from error
    run.save_edits(name, replace(edits, taken=(content, edits.key)))


def retire_if_outdated(run: EditedRun, name: str) -> None:
    """A corrected file that later edits have overtaken moves to edits/, and is written anew."""
    edits, file = run.edits(name), run.label_files.get(name)
    if file and edits.taken[0] and edits.key != edits.taken[1] and run.folder.is_edited(file):
        path = run.folder.path / file
        if file_digest(path) == edits.taken[0]:
            write_bytes(run.folder.path / EDITS / f"{name}.labelme", path.read_bytes())
            run.folder.adopt(file)


def _has_newer_edits(run: EditedRun, name: str) -> bool:
    edits, results = run.edits_path(name), run.folder.path / RUN_FILE
    if not (edits.is_file() and results.is_file()):
        return edits.is_file()
    return edits.stat().st_mtime_ns > results.stat().st_mtime_ns
