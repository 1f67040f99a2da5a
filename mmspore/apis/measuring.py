"""What `germination` and `bundles` share: measuring, labels/, overlays/ and run.json."""

import json
import logging
import os
import platform
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import PurePosixPath
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from mmspore import __version__
from mmspore.errors import UserError
from mmspore.io.images import read_image, write_image
from mmspore.io.labelme import is_untouched_prediction, write_labelme
from mmspore.io.results import FORMAT_VERSION, LABELS, OVERLAYS, ResultFolder
from mmspore.io.store import digest
from mmspore.records import Field
from mmspore.visualization.overlays import Layer, draw_overlay

from .sources import ImageError, Pixels, Source

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

# Enough to keep a network busy while others decode and write. Each holds one image.
_WORKERS = min(4, max(2, os.cpu_count() or 2))


@dataclass(frozen=True)
class Measured:
    """The outcome of `measure`. Fields stay in the store, so memory is level."""

    source: Source
    # The cause, by image name.
    failed: dict[str, str]
    # Paths below the result folder, by image name.
    overlays: dict[str, str]

    def fields(self) -> Iterator[Field]:
        """The fields of the images that did not fail, in order."""
        return (self.source.field(name) for name in self.source.images if name not in self.failed)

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


def measure(
    source: Source,
    folder: ResultFolder,
    layers: Callable[[Field], Sequence[Layer]],
    style: object = None,
    tables_only: bool = False,
) -> Measured:
    """Measure what the store lacks and, unless `tables_only`, write overlays/ and labels/.

    `style` is plain data that stands for whatever `layers` depends on besides the field. Files
    that are still current are not written again. Follow with `folder.replacing()`, which clears
    the stale ones.
    """
    # A model that cannot be loaded fails here, before any thread starts.
    labels = source.describe().get("labels")
    if labels and labels["unreviewed"]:
        log.warning(
            "%(reviewed)d of %(files)d label files were reviewed by a person; "
            "%(unreviewed)d still hold the model's predictions.",
            labels,
        )
    folder.create()
    run = _Run(source, folder, layers, digest(style, __version__), tables_only)
    visits = in_parallel(run.visit, source.images)
    for _ in tqdm(visits, "Measuring", len(source.images), unit="image", delay=1, leave=False):
        pass
    failed = dict(sorted(run.failed.items()))
    if len(failed) == len(source.images):
        raise UserError(f"no image could be measured: {next(iter(failed.values()))}")
    for cause in failed.values():
        log.warning("Not measured: %s", cause)
    if run.undrawn:
        log.warning("%d images have no overlay, such as %s", len(run.undrawn), min(run.undrawn))
    if run.corrected:
        log.warning(
            "Kept %d edited files in %s. This run does not use them: count them with --from-labels",
            len(run.corrected),
            folder.path / LABELS,
        )
    return Measured(source, failed, dict(sorted(run.overlays.items())))


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a few threads, with few items in flight, so that an error stops it at once."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _Run:
    """The work on each image, which decodes it at most once."""

    def __init__(
        self,
        source: Source,
        folder: ResultFolder,
        layers: Callable[[Field], Sequence[Layer]],
        style: str,
        tables_only: bool,
    ) -> None:
        self.source, self.folder, self.layers = source, folder, layers
        self.style, self.tables_only = style, tables_only
        self.failed: dict[str, str] = {}
        self.overlays: dict[str, str] = {}
        self.undrawn: list[str] = []
        self.corrected: list[str] = []
        self.label_files = _label_files(source.images)
        if source.reads_from(folder.path / LABELS):
            folder.spare(LABELS)
            self.label_files = {}

    def visit(self, name: str) -> None:
        @cache
        def pixels() -> np.ndarray:
            try:
                return read_image(self.source.images[name])
            except UserError as error:
                raise ImageError(str(error)) from error

        try:
            field = self.source.field(name, pixels)
        except ImageError as error:
            self.failed[name] = str(error)
            return
        key = self.source.key(name)
        self._write_overlay(field, digest(key, self.style), pixels)
        if name in self.label_files:
            self._write_labels(field, digest(key, str(field.path.absolute())))

    def _write_overlay(self, field: Field, key: str, pixels: Pixels) -> None:
        file = f"{OVERLAYS}/{field.name}.jpg"
        if not self.folder.keep(file, key):
            if self.tables_only:
                return
            try:
                picture = draw_overlay(pixels(), self.layers(field), field.objects.boxes)
            except ImageError as error:  # Labels can be counted without their image.
                self.undrawn.append(str(error))
                return
            write_image(self.folder.path / file, picture)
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
