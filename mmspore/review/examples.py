"""A folder of images before it is measured: its examples, its sheet and its options."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import write_bytes
from mmspore.io.folders import is_result_folder, walk_files
from mmspore.io.images import image_size, list_images, read_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.labelme import write_labelme
from mmspore.io.results.store import digest
from mmspore.pipeline.germination import GerminationRun
from mmspore.pipeline.options import GerminationOptions
from mmspore.records import Field, Objects
from mmspore.records.geometry import clip_boxes
from mmspore.zoo import shipped_names

from .views import classes_of, field_view

FROM_EXAMPLES = "germling"
_SHEETS = (".csv", ".tsv", ".xlsx")


class Setup:
    """Examples are kept in `out`, a Labelme file for each image that has some."""

    def __init__(self, folder: Path, out: Path) -> None:
        self.folder, self.out = folder, out
        self.images = list_images([folder], exclude=[out])
        self.pixels = lru_cache(2)(lambda name: read_image(self.images[name], fuse=True))
        self._examples = out / "examples"

    def view(self) -> dict[str, Any]:
        others = [name for name in shipped_names() if not name.endswith(("_keypoints", "rice"))]
        return dict(
            images=[dict(name=name, boxes=self._boxes(name)) for name in self.images],
            sheets=list(self._sheets()),
            models=sorted(others, key=lambda name: name != FROM_EXAMPLES),
            from_examples=FROM_EXAMPLES,
        )

    def save_examples(self, name: str, boxes: np.ndarray) -> None:
        if not len(boxes):
            self._file(name).unlink(missing_ok=True)
            return
        size = image_size(image := self.images[name])
        objects = Objects(clip_boxes(boxes, *size), np.zeros(len(boxes)))
        write_labelme(
            Field(name, image, *size, ("spore",), objects, partial=True), self._file(name)
        )

    def save_sheet(self, file_name: str, content: bytes) -> str:
        """Keep a sheet that was chosen from elsewhere. Returns its name among the sheets."""
        if (suffix := Path(file_name).suffix.lower()) not in _SHEETS:
            raise UserError(f"{file_name}: a sample sheet is a CSV or xlsx file")
        path = self.out / "sheets" / f"samples-{digest(content)[:6]}{suffix}"
        write_bytes(path, content)
        return path.name

    def options(self, model: str, sheet: str = "") -> GerminationOptions:
        if model not in shipped_names() or (sheet and sheet not in self._sheets()):
            raise UserError("Choose a model and a sheet from the lists.")
        files = sorted(self._examples.glob("[!.]*.json")) if model == FROM_EXAMPLES else []
        if model == FROM_EXAMPLES and not files:
            raise UserError("Drag a box round a few spores first.")
        examples = self._examples if len(files) > 1 else next(iter(files), None)
        samples = self._sheets()[sheet] if sheet else None
        return GerminationOptions(
            [self.folder], self.out, model, examples=examples, samples=samples
        )

    def preview(self, name: str, options: GerminationOptions) -> dict[str, Any]:
        """One image, measured as the whole folder would be."""
        run = GerminationRun(options)
        return field_view(run, run.field(name)) | dict(classes=classes_of(run))

    def _file(self, name: str) -> Path:
        stem = name.replace("/", "_")
        return self._examples / f"{stem if stem == name else f'{stem}-{digest(name)[:6]}'}.json"

    def _boxes(self, name: str) -> list[list[float]]:
        file = self._file(name)
        return read_labels(file).fields[0].objects.boxes.tolist() if file.is_file() else []

    def _sheets(self) -> dict[str, Path]:
        found = {
            path.relative_to(self.folder).as_posix(): path
            for path in walk_files(self.folder, exclude=[self.out])
            if path.suffix.lower() in _SHEETS and not is_result_folder(path.parent)
        }
        return found | {path.name: path for path in self.out.glob("sheets/samples-*")}


def command_line(options: GerminationOptions) -> str:
    """The command that does the same, for this system's shell."""
    words: Sequence[object] = ["mmspore", "germination", *options.inputs]
    for name in ("model", "examples", "samples", "um_per_px", "out"):
        if (value := getattr(options, name)) is not None:
            words = [*words, f"--{name.replace('_', '-')}", value]
    words = [*words, "--trust-model"] if options.trust_model else words
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(list(map(str, words)))
