"""The files that both sides read. They are made once, and kept for later runs."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import writing
from mmspore.io.images import is_image, read_image, write_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.conversion import write_labels
from mmspore.io.labels.yolo import write_yolo
from mmspore.io.results.store import digest
from mmspore.records import Field, ImageRef, Objects
from mmspore.simulation.sets import write_simulated

CAMERA = (1600, 1200)
# Not the seed of any shipped model's training set.
_SEED = 7000
_MOST_SIMULATED = 20
_ROLL = 53  # px: a prime, so that no roll comes round again


class Files:
    """`data` is the maize pollen set. Each of `germling_sets` has `images` and `examples.json`.

    Without them, simulated Botrytis stands in.
    """

    def __init__(
        self, folder: Path, data: Path | None, images: int, germling_sets: Sequence[Path] = ()
    ) -> None:
        self.germling_sets = germling_sets
        self._folder, self.data, self._images = folder, data, images

    def kept(self, name: str, recipe: object, make: Callable[[Path], object]) -> Path:
        """The folder that `make` fills, unless an earlier run filled it by the same `recipe`."""
        folder = self._folder / f"{name}-{digest(recipe)[:8]}"
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with writing(folder):
                folder.mkdir(parents=True)
                make(folder)
                (folder / ".complete").touch()
        return folder

    def simulated(self, kind: str, images: int, **options: Any) -> Path:
        def make(folder: Path) -> None:
            write_simulated(kind, folder, images, _SEED, **options)

        return self.kept(kind, (images, options), make)

    @cached_property
    def pollen(self) -> tuple[Field, ...]:
        """The validation images, as a camera's BMP files."""
        if self.data:
            return self._as_bmp(self.data, "val")
        count = min(self._images, _MOST_SIMULATED)
        options = dict(size=CAMERA, diameter=62, spores=(5, 15))
        return self._as_bmp(self.simulated("botrytis", count, **options))

    @cached_property
    def fusarium(self) -> tuple[Field, ...]:
        count = min(self._images, _MOST_SIMULATED)
        return self._as_bmp(self.simulated("fusarium", count, size=CAMERA))

    @cached_property
    def germlings(self) -> tuple[Path, Path]:
        """A folder of images, and the examples to measure them by."""
        if not self.germling_sets:
            count = min(self._images, _MOST_SIMULATED)
            fields = read_labels(self.simulated("botrytis", count, size=CAMERA)).fields
            return self.repeated(fields, count), fields[0].path.with_suffix(".json")

        def make(folder: Path) -> None:
            for number, each in enumerate(self.germling_sets):
                for path in filter(is_image, (each / "images").iterdir()):
                    shutil.copyfile(path, folder / f"{number}-{path.name}")

        images = self.kept("germlings", list(map(str, self.germling_sets)), make)
        return images, self.germling_sets[0] / "examples.json"

    def repeated(self, fields: Sequence[Field], count: int) -> Path:
        """A folder of `count` files: `fields`, then the same again, rolled further each time.

        Plain copies would be counted only once.
        """

        def make(folder: Path) -> None:
            _link(fields, min(count, len(fields)), folder)
            for number in range(len(fields), count):
                turn, field = number // len(fields), fields[number % len(fields)]
                image = np.roll(read_image(field.image), (turn * _ROLL, turn * 2 * _ROLL), (0, 1))
                write_image(folder / f"{number:05d}{field.path.suffix}", image)

        return self.kept("rolled", ([str(field.path) for field in fields], count), make)

    def short_training_set(self, count: int) -> Path:
        """data.yaml for `count` of the BMP files, and one to validate on."""

        def make(folder: Path) -> None:
            train = _link(self.pollen[1:], count, folder / "train/images")
            write_yolo(dict(train=train, val=_link(self.pollen, 1, folder / "val/images")), folder)

        return self.kept("steps", (str(self.pollen[0].path), count), make) / "data.yaml"

    def whole_training_set(self) -> Path:
        """data.yaml for a copy of the whole set, as Ultralytics writes beside its labels."""
        source = self.data or self.simulated("botrytis", self._images, size=(640, 640), diameter=40)

        def make(folder: Path) -> None:
            labelled = read_labels(source)
            train, val = labelled.fields[len(labelled.fields) // 5 :], labelled.fields
            splits = labelled.splits or dict(train=train, val=val[: -len(train)])
            write_labels({name: splits[name] for name in ("train", "val")}, "yolo", folder)

        return self.kept("training", str(source), make) / "data.yaml"

    def _as_bmp(self, source: Path, split: str | None = None) -> tuple[Field, ...]:
        def make(folder: Path) -> None:
            labelled, copies = read_labels(source), []
            if split and not {"train", split} <= labelled.splits.keys():
                raise UserError(f"--data {source}: it needs a training and a validation split")
            fields = labelled.splits[split] if split else labelled.fields
            for number, field in enumerate(fields[: self._images]):
                path = folder / "val/images" / f"{number:05d}.bmp"
                write_image(path, cv2.resize(read_image(field.image), CAMERA))
                stretch = np.tile(np.divide(CAMERA, (field.width, field.height)), 2)
                objects = Objects(field.objects.boxes * stretch, field.objects.labels)
                copies.append(Field(path.name, ImageRef(path), *CAMERA, field.classes, objects))
            write_yolo(dict(val=copies), folder)

        return read_labels(self.kept("bmp", (str(source), self._images), make)).fields


def _link(fields: Sequence[Field], count: int, folder: Path) -> list[Field]:
    folder.mkdir(parents=True, exist_ok=True)
    links = []
    for number, field in enumerate(islice(cycle(fields), count)):
        path = folder / f"{number:05d}{field.path.suffix}"
        path.hardlink_to(field.path)
        links.append(replace(field, image=ImageRef(path)))
    return links
