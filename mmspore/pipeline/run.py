"""What `germination` and `bundles` share: measuring, labels/, overlays/ and run.json."""

import json
import logging
import math
import platform
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from tqdm import tqdm

from mmspore import __version__
from mmspore.errors import UserError
from mmspore.inference.parallel import in_parallel, many_images
from mmspore.io.files import write_bytes
from mmspore.io.images import image_size, write_image
from mmspore.io.labels.labelme import is_untouched_prediction, write_labelme
from mmspore.io.results.folder import FORMAT_VERSION, LABELS, OVERLAYS, ResultFolder
from mmspore.io.results.store import digest
from mmspore.records import Field
from mmspore.visualization.overlays import Layer, draw_overlay

from .sharding import Rank
from .sources import ImageError, Pixels, Source

log = logging.getLogger(__name__)

# Adds to a field what its pixels show. It is given no pixels once every image has been visited.
Examine = Callable[[Field, Pixels | None], Field]


@dataclass(frozen=True)
class Measured:
    """The outcome of `measure`. Fields stay in the store, so memory is level."""

    source: Source
    # The cause, by image name.
    failed: dict[str, str]
    # Paths below the result folder, by image name.
    overlays: dict[str, str]
    examine: Examine

    def fields(self) -> Iterator[Field]:
        """The fields of the images that did not fail, in order."""
        names = (name for name in self.source.images if name not in self.failed)
        return (self.examine(self.source.field(name), None) for name in names)

    def status(self, name: str) -> str:
        return f"failed: {self.failed[name]}" if name in self.failed else "ok"

    def run_record(self, command: str, settings: dict[str, Any]) -> dict[str, Any]:
        """The content of run.json."""
        inputs = self.source.images | self.source.unlabelled
        return {
            "format_version": FORMAT_VERSION,
            "command": command,
            "finished": datetime.now().astimezone().isoformat(timespec="seconds"),
            "settings": json.loads(json.dumps(settings, default=str)),
            **self.source.describe(),
            "classes": self.source.classes,
            "germinated": self.source.germinated,
            "has_points": self.source.has_points,
            "images": len(self.source.images),
            "failed": self.failed,
            "versions": {
                "mmspore": __version__,
                "python": platform.python_version(),
                **{name: metadata.version(name) for name in ("numpy", "scipy", "onnxruntime")},
            },
            "inputs": {name: str(path) for name, path in inputs.items()},
        }


@contextmanager
def measure(
    source: Source,
    folder: ResultFolder,
    layers: Callable[[Field], Sequence[Layer]],
    style: object = None,
    tables_only: bool = False,
    *,
    examine: Examine = lambda field, pixels: field,
    launcher: str = "none",
) -> Iterator[Measured]:
    """Measure what the store lacks and, unless `tables_only`, write overlays/ and labels/.

    `style` is plain data that stands for whatever `layers` depends on besides the field. Files
    that are still current are not written again. The folder is this run's alone until the block
    ends, in which `folder.replacing()` clears the stale ones.

    Under a `launcher` only rank 0 enters the block. The others measure their share, and exit.
    """
    rank = Rank.of(launcher)
    # A model that cannot be loaded fails here, before any thread starts.
    labels = source.describe().get("labels")
    if labels and labels["unreviewed"]:
        log.warning(
            "%(reviewed)d of %(files)d label files were reviewed by a person; "
            "%(unreviewed)d still hold the model's predictions.",
            labels,
        )
    run = _Run(source, folder, layers, digest(style, __version__), tables_only, examine)
    names, largest = rank.to_visit(source.images), largest_image(source.images.values())
    if rank.number:
        _for_each(run.prepare, names, largest, progress=False)
        log.info("Rank %d has measured its share. Rank 0 writes the results.", rank.number)
        raise SystemExit(0)
    with folder.claimed():
        _for_each(run.visit, names, largest, progress=True)
        run.clear_prepared()
        yield _outcome(run)


def _for_each(work: Callable[[str], None], names: list[str], pixels: int, progress: bool) -> None:
    bar = dict(desc="Measuring", unit="image", delay=1, leave=False, disable=not progress)
    with many_images():
        for _ in tqdm(in_parallel(work, names, pixels), total=len(names), **bar):
            pass


def _outcome(run: "_Run") -> Measured:
    failed = dict(sorted(run.failed.items()))
    if len(failed) == len(run.source.images):
        raise UserError(f"no image could be measured: {next(iter(failed.values()))}")
    for cause in failed.values():
        log.warning("Not measured: %s", cause)
    if run.undrawn:
        log.warning("%d images have no overlay, such as %s", len(run.undrawn), min(run.undrawn))
    if run.corrected:
        log.warning(
            "Kept %d edited files in %s. This run does not use them: count them with --from-labels",
            len(run.corrected),
            run.folder.path / LABELS,
        )
    return Measured(run.source, failed, dict(sorted(run.overlays.items())), run.examine)


def largest_image(paths: Iterable[Path]) -> int:
    """The pixels in the largest file of each format, which spares reading every header."""
    files: dict[str, tuple[int, Path]] = {}
    for path in paths:
        with suppress(OSError):
            this = path.stat().st_size, path
            files[path.suffix] = max(this, files.get(path.suffix, this))
    pixels = [0]
    for _, path in files.values():
        with suppress(UserError):
            pixels.append(math.prod(image_size(path)))
    return max(pixels)


class _Run:
    """The work on each image, which decodes it at most once."""

    def __init__(
        self,
        source: Source,
        folder: ResultFolder,
        layers: Callable[[Field], Sequence[Layer]],
        style: str,
        tables_only: bool,
        examine: Examine,
    ) -> None:
        self.source, self.folder, self.layers = source, folder, layers
        self.style, self.tables_only, self.examine = style, tables_only, examine
        # Overlays that other ranks have drawn, named by their keys.
        self.prepared = folder.private / "overlays"
        self.failed: dict[str, str] = {}
        self.overlays: dict[str, str] = {}
        self.undrawn: list[str] = []
        self.corrected: list[str] = []
        self.label_files = _label_files(source.images)
        if source.reads_from(folder.path / LABELS):
            folder.spare(LABELS)
            self.label_files = {}

    def visit(self, name: str) -> None:
        pixels = cache(lambda: self._read(name))
        try:
            field = self.examine(self.source.field(name, pixels), pixels)
        except ImageError as error:
            self.failed[name] = str(error)
            return
        self._write_overlay(field, pixels)
        if name in self.label_files:
            self._write_labels(field, digest(self.source.key(name), str(field.path.absolute())))

    def prepare(self, name: str) -> None:
        """The visit of a rank other than 0, which writes only inside the private folder."""
        pixels = cache(lambda: self._read(name))
        with suppress(ImageError):  # Rank 0 meets the same fault, and reports it.
            field = self.examine(self.source.field(name, pixels), pixels)
            # An image that needed no decoding is already done, perhaps by rank 0.
            if pixels.cache_info().currsize and not self.tables_only:
                self._draw(field, pixels, self.prepared / f"{self._overlay_key(name)}.jpg")

    def clear_prepared(self) -> None:
        for path in self.prepared.glob("[!.]*"):
            with suppress(OSError):
                path.unlink()

    def _read(self, name: str) -> np.ndarray:
        try:
            return self.source.read(name)
        except UserError as error:
            raise ImageError(str(error)) from error

    def _overlay_key(self, name: str) -> str:
        return digest(self.source.key(name), self.style)

    def _draw(self, field: Field, pixels: Pixels, path: Path) -> None:
        write_image(path, draw_overlay(pixels(), self.layers(field), field.objects.boxes))

    def _write_overlay(self, field: Field, pixels: Pixels) -> None:
        file, key = f"{OVERLAYS}/{field.name}.jpg", self._overlay_key(field.name)
        if not self.folder.keep(file, key):
            if self.tables_only:
                return
            path, prepared = self.folder.path / file, self.prepared / f"{key}.jpg"
            try:
                if prepared.is_file():
                    write_bytes(path, prepared.read_bytes())
                else:
                    self._draw(field, pixels, path)
            except ImageError as error:  # Labels can be counted without their image.
                self.undrawn.append(str(error))
                return
            self.folder.record(file, key)
        self.overlays[field.name] = file

    def _write_labels(self, field: Field, key: str) -> None:
        file = self.label_files[field.name]
        path = self.folder.path / file
        current = self.folder.keep(file, key)
        if self.folder.is_edited(file) and not is_untouched_prediction(path):
            self.folder.spare(file)
            self.corrected.append(file)
        elif not (current or self.tables_only):
            write_labelme(field, path)
            self.folder.record(file, key)


def _label_files(names: Iterable[str]) -> dict[str, str]:
    """Labelme looks for a.json beside a.png; only images that share a stem keep their suffix."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {n: f"{LABELS}/{s if uses[s.casefold()] == 1 else n}.json" for n, s in stems.items()}
