"""A run: its source's raw objects, a person's edits over them, and the results that follow."""

import logging
import math
import platform
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mmspore import __version__
from mmspore.assay.grouping import Grouping
from mmspore.errors import UserError
from mmspore.inference.parallel import in_parallel
from mmspore.io.files import write_json
from mmspore.io.images import image_size
from mmspore.io.results.folder import EDITS, FORMAT_VERSION, LABELS, RUN_FILE, ResultFolder
from mmspore.io.results.store import digest
from mmspore.io.tables.cells import first_few
from mmspore.records import Field, ImageRef
from mmspore.records.classes import Meanings
from mmspore.visualization.overlays import Layer

from .copies import find_copies
from .edits import Edits, differences, read_edits, write_edits
from .image_files import ImageFiles, label_files
from .labelme_edits import retire_if_outdated, take_corrections
from .model_choice import ModelChoice
from .options import Options
from .sharding import Rank
from .sources import ImageError, LabelSource, ModelSource, Pixels, Source

log = logging.getLogger(__name__)

Result = TypeVar("Result")
# Writes a report of the result and its run.json into a folder.
Reporter = Callable[[Any, dict[str, Any], Path], None]


class Run(ABC, Generic[Result]):
    """Making one checks what the user typed, and measures nothing.

    Any image's field can then be asked for: it comes from the store, or is measured.
    """

    command: ClassVar[str]
    # The CSV files that it always writes.
    tables: ClassVar[tuple[str, ...]]
    grouping: Grouping

    def __init__(
        self, options: Options, model: ModelChoice | None, meanings: Meanings | None = None
    ) -> None:
        if model and options.from_labels:
            raise UserError("give --model or --from-labels, not both")
        if not (model or options.from_labels):
            raise UserError(
                "name a model with --model, or count label files with --from-labels. There is no "
                "default model, because one for another species gives plausible wrong numbers."
            )
        self.options, self.folder = options, ResultFolder(Path(options.out))
        self.folder.check_inputs((options.samples, options.manual), self.tables)
        self.folder.check_command(self.command)
        self.source: Source = (
            ModelSource(options, model, meanings) if model else LabelSource(options, meanings)
        )
        # The cause, by the name of each image that was found not to be measurable.
        self.failed: dict[str, str] = {}
        # Each overlay's name below the result folder, by image, once `publish` has drawn it.
        self.overlays: dict[str, str] = {}
        # Told how many images are done, and of how many.
        self.on_progress: Callable[[int, int], None] = lambda done, total: None
        self._published_edits = ""

    @abstractmethod
    def predicted(self, name: str, pixels: Pixels | None = None) -> Field:
        """An image's field as the model or its label file gives it, without the edits."""

    @abstractmethod
    def layers(self, field: Field) -> Sequence[Layer]:
        """What an overlay shows."""

    @abstractmethod
    def write_tables(self, folder: Path) -> Result: ...

    @property
    def style(self) -> object:
        """Plain data that stands for whatever `layers` depends on besides the field."""
        return None

    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        """An image's field, with the edits. Raises ImageError if it cannot be measured."""
        return self.edits(name).over(self.predicted(name, pixels))

    def fields(self) -> Iterator[Field]:
        """Those of the images that do not fail, in order. None is kept, so memory is level."""
        return filter(None, map(self._field_or_failure, self.distinct))

    @cached_property
    def copies(self) -> dict[str, str]:
        """The image that is counted in its place, by the name of each copy of another."""
        return find_copies(self.source, self.grouping, self._is_persons)

    @property
    def distinct(self) -> list[str]:
        return [name for name in self.source.images if name not in self.copies]

    def status(self, name: str) -> str:
        if name in self.copies:
            return f"copy of {self.copies[name]}"
        return f"failed: {self.failed[name]}" if name in self.failed else "ok"

    def edits(self, name: str) -> Edits:
        path = self.edits_path(name)
        return read_edits(path, self._picture(name)) if path.is_file() else Edits()

    def save_edits(self, name: str, edits: Edits) -> None:
        write_edits(self.edits_path(name), self._picture(name), edits)

    def frames_with(self, name: str) -> list[str]:
        """The images whose counts an edit of this one can change, itself included."""
        return [name]

    def refresh(self, name: str) -> None:
        """Have `field` take in what was edited since it was last asked for."""
        return

    def edits_path(self, name: str) -> Path:
        return self.folder.path / EDITS / f"{name}.json"

    def edit_stamp(self, name: str) -> str:
        """Changes whenever an image's edits do. Empty if it has none."""
        return _stamp(self.edits_path(name))

    def edit_stamps(self) -> dict[str, str]:
        """Those of the images that have edits."""
        return {name: stamp for name, stamp in self._stamps() if name in self.source.images}

    def edits_stamp(self) -> str:
        """Changes with anything that a person does, a blind check included."""
        return digest(stamps) if (stamps := self._stamps()) else ""

    @cached_property
    def label_files(self) -> dict[str, str]:
        """Names below the result folder, by image. None, where those files are the input."""
        is_input = self.source.reads_from(self.folder.path / LABELS)
        return {} if is_input else label_files(self.source.images)

    def publish(self, report: Reporter) -> Result | None:
        """Measure what the store lacks, and replace the folder's results together.

        Under a launcher, ranks other than 0 measure their share and return None.
        """
        rank = Rank.of(self.options.launcher)
        self._announce()  # A model that cannot be loaded fails here, before any thread starts.
        files = ImageFiles(self.source, self.folder, self.label_files, self.layers, self.style)
        self.failed, self.overlays = {}, files.overlays
        if rank.number:
            self._visit(rank, files.prepare)
            log.info("Rank %d has measured its share. Rank 0 writes the results.", rank.number)
            return None
        with self.folder.claimed():
            self.folder.check_unedited(f"{name}.csv" for name in self.tables)
            self._check_sample()
            self._visit(rank, files.keep if self.options.tables_only else files.write)
            self._announce_failures()
            self._published_edits = self.edits_stamp()
            self._announce_copies()
            files.announce()
            with self.folder.replacing() as staging:
                result, record = self.write_tables(staging), self.record()
                write_json(staging / RUN_FILE, record)
                if not self.options.tables_only:
                    report(result, record, staging)
        return result

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        return {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "finished": datetime.now().astimezone().isoformat(timespec="seconds"),
            "working_folder": str(Path.cwd()),
            "settings": self.options.to_dict(),
            **self.source.describe(),
            "classes": self.source.classes,
            "germinated": self.source.germinated,
            "has_points": self.source.has_points,
            "images": len(self.source.images),
            "failed": self.failed,
            "edits": self._count_edits(),
            "copies": self.copies,
            "versions": {
                "mmspore": __version__,
                "python": platform.python_version(),
                **{name: metadata.version(name) for name in ("numpy", "scipy", "onnxruntime")},
            },
            "inputs": {name: str(path) for name, path in self.source.paths.items()},
        }

    def _check_sample(self) -> None:
        """Refuse to measure, if a few images show that the figures would be wrong."""
        return

    def _visit(self, rank: Rank, finish: Callable[[Field, Pixels, str], None]) -> None:
        """The work on each image, which decodes it at most once."""

        def visit(name: str) -> None:
            pixels = self.source.pixels(name)
            try:
                take_corrections(self, name, pixels)
                retire_if_outdated(self, name)
            except ImageError as error:
                self._fail(name, error)
            field = self._field_or_failure(name, pixels)
            if field and len(self.source.images) > 1 and pixels.cache_info().currsize:  # type: ignore[attr-defined]
                self.source.sketch(name, pixels)
            if field and not (rank.number and self.options.tables_only):
                finish(field, pixels, self._key(name))

        names, largest = rank.to_visit(self.source.images), _largest(self.source.images.values())
        bar = dict(desc="Measuring", unit="image", delay=1, leave=False, disable=bool(rank.number))
        # OpenBLAS's threads spin after each small product, on cores that are in use.
        with threadpool_limits(1, "blas"):
            visited = tqdm(in_parallel(visit, names, largest), total=len(names), **bar)
            for done, _ in enumerate(visited, start=1):
                self.on_progress(done, len(names))

    def _key(self, name: str) -> str:
        """Changes whenever `field` does."""
        return digest(self.source.key(name), self.edits(name).key)

    def _is_persons(self, name: str) -> bool:
        """Whether somebody has worked on the image, which a copy of it must not undo."""
        labelled = self.source.fields.get(name) if isinstance(self.source, LabelSource) else None
        return self.edits_path(name).is_file() or bool(labelled and labelled.origin != "predicted")

    def _field_or_failure(self, name: str, pixels: Pixels | None = None) -> Field | None:
        if name not in self.failed:
            try:
                return self.field(name, pixels)
            except ImageError as error:
                self._fail(name, error)
        return None

    def _fail(self, name: str, error: ImageError) -> None:
        # Reports get sent on, so they hold no path of the user's computer.
        path, _, cause = str(error).partition(": ")
        self.failed[name] = f"{name}: {cause}" if Path(path).is_absolute() else str(error)

    def _stamps(self) -> list[tuple[str, str]]:
        folder = self.folder.path / EDITS
        return sorted(
            (path.relative_to(folder).as_posix().removesuffix(".json"), _stamp(path))
            for path in folder.rglob("[!.]*.json")
        )

    def _count_edits(self) -> dict[str, Any]:
        """How the fields that a person has worked on differ from the predictions."""
        total = Counter(images=0, checked=0)
        for name in self.edit_stamps().keys() - self.failed.keys():
            predicted, edits = self.predicted(name), self.edits(name)
            found = differences(predicted.objects, edits.over(predicted).objects)
            total.update(found, images=int(any(found.values())), checked=int(edits.checked))
        return {**total, "stamp": self._published_edits}

    def _announce(self) -> None:
        labels = self.source.describe().get("labels")
        if labels and labels["unreviewed"]:
            log.warning(
                "%(reviewed)d of %(files)d label files were reviewed by a person; "
                "%(unreviewed)d still hold the model's predictions.",
                labels,
            )

    def _announce_failures(self) -> None:
        self.failed = dict(sorted(self.failed.items()))
        if len(self.failed) == len(self.source.images):
            raise UserError(f"no image could be measured: {next(iter(self.failed.values()))}")
        for cause in self.failed.values():
            log.warning("Not measured: %s", cause)

    def _announce_copies(self) -> None:
        if self.copies:
            named = first_few((f"{copy} of {kept}" for copy, kept in self.copies.items()), 3)
            log.warning(
                "%d images are copies, and are not counted again: %s", len(self.copies), named
            )

    def _picture(self, name: str) -> str:
        """Unlike a stamp, it is the same for a copy of the file."""
        image = self.source.images[name]
        try:
            with image.path.open("rb") as file:
                size = file.seek(0, 2)
                file.seek(size // 2)
                return digest(size, file.read(65536), image.series, image.time)
        except OSError as error:
            raise ImageError(f"{image.path}: cannot read it ({error.strerror})") from error


def _stamp(path: Path) -> str:
    with suppress(FileNotFoundError):
        status = path.stat()
        return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
    return ""


def _largest(images: Iterable[ImageRef]) -> int:
    """The pixels in the largest file of each format, which spares reading every header."""
    files: dict[str, tuple[int, ImageRef]] = {}
    for image in images:
        with suppress(OSError):
            size, suffix = image.path.stat().st_size, image.path.suffix
            if size >= files.get(suffix, (0, image))[0]:
                files[suffix] = size, image
    pixels = [0]
    for _, image in files.values():
        with suppress(UserError):
            pixels.append(math.prod(image_size(image)))
    return max(pixels)
