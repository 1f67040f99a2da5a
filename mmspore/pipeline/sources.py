"""Where a run's fields come from: a model or label files, by way of the store's stages.

The stages are `models` and `scales`, then for each image `found`, which is the model's raw objects,
and `examined`, which is what the pixels show once the spores are known: points, tubes and blur.
"""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmspore.errors import UserError
from mmspore.inference.measurer import Measurer, called
from mmspore.inference.scale import can_find_scale
from mmspore.inference.spec import ModelSpec
from mmspore.inference.tracing import with_traced_tubes
from mmspore.io.images import image_info, list_images, read_image
from mmspore.io.images.likeness import sketch
from mmspore.io.images.listing import Pages
from mmspore.io.results.folder import OVERLAYS, STORE
from mmspore.io.results.provenance import models_of
from mmspore.io.results.store import Record, Store, digest, image_stamp
from mmspore.io.tables.sheets import read_sheet
from mmspore.morphology.blur import measure_blur
from mmspore.records import Field, ImageRef, Objects, class_key
from mmspore.records.bodies import placed_points, without_collapsed_bodies
from mmspore.records.classes import Meanings, are_spores

from .model_choice import ModelChoice
from .networks import shipped_tracer
from .options import Options
from .scales import Scales

Pixels = Callable[[], np.ndarray]


class ImageError(UserError):
    """One image cannot be measured; the others still can."""


class Source(ABC):
    """Making one runs no model, so a sample sheet can be checked against `images` first."""

    images: dict[str, ImageRef]

    def __init__(self, options: Options, meanings: Meanings | None) -> None:
        self._options, self._meanings = options, meanings or Meanings()
        self._store = Store(Path(options.out) / STORE)
        # Images that have no label file. They are left out, but a sample sheet may list them.
        self.unlabelled: dict[str, ImageRef] = {}
        # Those of `images` whose labels are already known to be unreadable, with the cause.
        self.unreadable: dict[str, str] = {}

    @property
    @abstractmethod
    def classes(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def germinated(self) -> tuple[str, ...] | None:
        """The classes that mean germinated, or None where that is not known."""

    @property
    @abstractmethod
    def has_points(self) -> bool:
        """Whether tubes are measured, by placed points or by centre lines."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Plain data for run.json and the report, under the key `model` or `labels`."""

    @abstractmethod
    def key(self, name: str) -> str:
        """Changes whenever the image or its field does."""

    @abstractmethod
    def field(self, name: str, pixels: Pixels) -> Field:
        """An image's objects. `pixels` is called only if they have yet to be found."""

    @abstractmethod
    def _with_tubes(self, field: Field, image: np.ndarray) -> Objects: ...

    def examined(self, field: Field, pixels: Pixels) -> Field:
        """A field of spores with their tubes, and its blur."""

        def examine() -> Record:
            found = self._with_tubes(field, pixels())
            # Label files hold two decimals, and a recount must give the same lengths.
            added = Objects(found.boxes, found.labels, None, found.keypoints, tubes=found.tubes)
            blur = measure_blur(pixels(), found.boxes, field.notes.get("diameter"))
            return Record(field.width, field.height, _as_written(added), blur)

        key = digest(self.key(field.name), self.has_points and self.germinated)
        _, _, added, blur = self._store.record("examined", key, examine)
        objects = replace(field.objects, keypoints=added.keypoints, tubes=added.tubes)
        return replace(field, objects=objects, notes={**field.notes, **blur})

    def pixels(self, name: str) -> Pixels:
        """Reads the image when first called, and then holds it."""
        return cache(lambda: self.read(name))

    def read(self, name: str) -> np.ndarray:
        try:
            return read_image(self.images[name], self._options.fuse)
        except UserError as error:
            raise ImageError(str(error)) from error

    def sketch(self, name: str, pixels: Pixels) -> np.ndarray:
        """What tells the image from others."""
        if (stored := self._store.load_data("sketches", key := self._image_key(name))) is None:
            self._store.save_data("sketches", key, stored := sketch(pixels()).tobytes().hex())
        return np.frombuffer(bytes.fromhex(stored), np.int8)

    def calibrations(self) -> dict[str, float | None]:
        """Each image's µm per pixel, where its file says."""
        found: dict[str, float | None] = dict.fromkeys(self.images)
        for name, image in () if self._options.ignore_file_calibration else self.images.items():
            with suppress(UserError):  # Measuring the image will report it.
                found[name] = image_info(image).um_per_px
        return found

    def read_sheet(self, path: Path) -> pd.DataFrame:
        """The sample sheet, checked against the images. Unreadable ones may be absent from it."""
        optional = {*self.unlabelled, *self.unreadable}
        sheet = read_sheet(path, self.paths, optional)
        return sheet[sheet["image"].isin(self.images)].reset_index(drop=True)

    @property
    def paths(self) -> dict[str, Path]:
        """The file of each image, labelled or not."""
        return {name: image.path for name, image in (self.images | self.unlabelled).items()}

    def reads_from(self, folder: Path) -> bool:
        """Whether label files in `folder` are among the inputs."""
        return False

    def _image_key(self, name: str) -> str:
        image = self.images[name]
        plane = replace(image, path=Path(name))
        return digest(plane, image_stamp(image.path), self._options.fuse)


class ModelSource(Source):
    """Predictions. The networks are loaded only once something is missing from the store."""

    def __init__(
        self, options: Options, model: ModelChoice, meanings: Meanings | None = None
    ) -> None:
        super().__init__(options, meanings)
        pages: Pages = "times" if getattr(options, "time_lapse", False) else None
        pages, own_pictures = ("depths" if options.fuse else pages), Path(options.out) / OVERLAYS
        self.images = list_images(options.inputs, [own_pictures], options.channel, pages)
        self.model = model
        self._keys: dict[str, str] = {}
        # Body length in px, by the name of each image seen so far.
        self._diameters: dict[str, float] = {}
        self._measurer: Measurer | None = None
        self._loading = threading.Lock()
        self._scales = Scales(
            self.images,
            self.read,
            lambda sample: self.measurer.find_diameter(sample),
            self._store,
            digest(model.key, options.fuse),
        )

    @property
    def measurer(self) -> Measurer:
        with self._loading:
            if self._measurer is None:
                self._measurer = self.model.load()
            return self._measurer

    @cached_property
    def _description(self) -> dict[str, Any]:
        if (stored := self._store.load_data("models", self.model.key)) is None:
            stored = {
                "detector": self.measurer.detector.to_dict(),
                "keypoints": self.measurer.keypoints and self.measurer.keypoints.to_dict(),
                "score_threshold": self.measurer.score_threshold,
            }
            self._store.save_data("models", self.model.key, stored)
        return stored

    @cached_property
    def detector(self) -> ModelSpec:
        return ModelSpec.from_dict(self._description["detector"], "the stored model")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.detector.classes

    @cached_property
    def germinated(self) -> tuple[str, ...] | None:
        named = self._meanings.germinated_of(self.classes, self.detector.germinated)
        # One class cannot tell germinated spores from others, whatever it is called.
        return named if are_spores(self.classes, self._meanings.ignored).sum() > 1 else None

    @property
    def has_points(self) -> bool:
        return self.detector.task == "germlings" or self._description["keypoints"] is not None

    def describe(self) -> dict[str, Any]:
        model = {"key": self.model.key, "settings": self.model.settings, **self._description}
        model["detector"] = self._description["detector"] | dict(examples=None)  # Their pictures.
        model |= dict(diameter=None, scale=None)
        if self.detector.body_size and self._diameters:
            diameter = float(np.median(list(self._diameters.values())))
            model |= dict(
                diameter=diameter,
                diameter_range=[min(self._diameters.values()), max(self._diameters.values())],
                scale=self.detector.body_size / diameter,
            )
        return {"model": model}

    def key(self, name: str) -> str:
        if name not in self._keys:
            self._keys[name] = digest(self.model.key, self._image_key(name), self._expected(name))
        return self._keys[name]

    def field(self, name: str, pixels: Pixels) -> Field:
        def find() -> Record:
            objects, notes = self.measurer.find(pixels(), self._expected(name))
            return Record(pixels().shape[1], pixels().shape[0], _as_written(objects), notes)

        width, height, raw, notes = self._store.record("found", self.key(name), find)
        if "diameter" in notes:
            self._diameters[name] = notes["diameter"]
        objects, image = called(raw, self.detector), self.images[name]
        return Field(name, image, width, height, self.classes, objects, "predicted", notes)

    def _with_tubes(self, field: Field, image: np.ndarray) -> Objects:
        return self.measurer.locate(image, field.objects, self.germinated)

    def _expected(self, name: str) -> float | None:
        is_given = self.model.settings["diameter"] or self.model.examples
        searched = not is_given and can_find_scale(self.detector)
        return self._scales.expected(name) if searched else None


class LabelSource(Source):
    """Label files in any format. A result folder, or its labels/, keeps the images' names."""

    def __init__(
        self, options: Options, meanings: Meanings | None = None, image_folders: Sequence[Path] = ()
    ) -> None:
        # A run with a model needs none of the label readers.
        from mmspore.io.labels.inputs import read_label_inputs

        super().__init__(options, meanings)
        found, self.earlier_runs = read_label_inputs(options.inputs, image_folders)
        self.fields = {each.name: each.field for each in found if each.field}
        self.unreadable = {each.name: each.cause for each in found if each.cause}
        self.images = {}
        for each in found:
            kind = self.images if each.field or each.cause else self.unlabelled
            kind[each.name] = each.field.image if each.field else ImageRef(each.path)
        # Why an image could not be read, by its name. Its labels are counted without it.
        self.unread: dict[str, str] = {}

    @cached_property
    def classes(self) -> tuple[str, ...]:
        names = (name for field in self.fields.values() for name in field.classes)
        return tuple({class_key(name): name for name in names}.values())

    @cached_property
    def germinated(self) -> tuple[str, ...] | None:
        earlier = [name for run in self.earlier_runs for name in run.get("germinated") or ()]
        return self._meanings.germinated_of(self.classes, earlier)

    @cached_property
    def has_points(self) -> bool:
        # Where nothing germinated, a keypoint model leaves no point in the files.
        return any(run.get("has_points") for run in self.earlier_runs) or any(
            field.objects.keypoints is not None or field.objects.tubes is not None
            for field in self.fields.values()
        )

    def describe(self) -> dict[str, Any]:
        origins = Counter(field.origin for field in self.fields.values())
        labels = {
            "files": len(self.fields),
            "reviewed": origins["labelled"],
            "unreviewed": origins["predicted"],
            "simulated": origins["simulated"],
        }
        models = {model["key"]: model for run in self.earlier_runs for model in models_of(run)}
        return {"labels": labels | {"models": list(models.values())}}

    def key(self, name: str) -> str:
        field = self.fields[name]
        shapes = [values.tobytes() for values in field.objects.arrays().values()]
        return digest(self._image_key(name), field.classes, field.origin, *shapes)

    def field(self, name: str, pixels: Pixels) -> Field:
        if name in self.unreadable:
            raise ImageError(self.unreadable[name])
        field = self.fields[name]
        objects = field.objects
        if field.origin == "predicted":  # Format 1 wrote such points.
            objects = without_collapsed_bodies(objects)
        if self.has_points and objects.tubes is None:
            objects = replace(objects, keypoints=placed_points(objects))
        return replace(field, objects=objects)

    def examined(self, field: Field, pixels: Pixels) -> Field:
        try:
            return super().examined(field, pixels)
        except ImageError as error:
            self.unread[field.name] = str(error)
            return field

    def _with_tubes(self, field: Field, image: np.ndarray) -> Objects:
        """Lines that a file holds are final, whoever drew them."""
        objects = field.objects
        if objects.keypoints is None or objects.tubes is not None:
            return objects
        return with_traced_tubes(shipped_tracer(), image, objects, tails_are_final=True)

    def reads_from(self, folder: Path) -> bool:
        folder, inputs = folder.resolve(), (Path(each).resolve() for each in self._options.inputs)
        return any(path == folder.parent or path.is_relative_to(folder) for path in inputs)


def _as_written(objects: Objects) -> Objects:
    return objects.moved(lambda points: points.round(2))
