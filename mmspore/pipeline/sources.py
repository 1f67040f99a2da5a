"""Where a run's fields come from: a model, by way of the store, or label files."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmspore.errors import UserError
from mmspore.inference.measurer import Measurer
from mmspore.inference.scale import can_find_scale
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import find_images, read_image
from mmspore.io.results.folder import OVERLAYS, PRIVATE
from mmspore.io.results.store import Record, RecordStore, digest, image_stamp
from mmspore.io.tables.sheets import read_sheet
from mmspore.records import Field, ImageRef, class_key, germinated_classes
from mmspore.records.bodies import without_collapsed_bodies

from .model_choice import ModelChoice
from .scales import Scales

Pixels = Callable[[], np.ndarray]


def open_source(
    inputs: Sequence[Path | str],
    out: Path,
    model: ModelChoice | None,
    from_labels: bool,
    germinated: Sequence[str] = (),
    fuse: bool = False,
) -> "Source":
    """The predictions of `model`, or with `from_labels` the label files among the inputs."""
    if model and from_labels:
        raise UserError("give --model or --from-labels, not both")
    if not (model or from_labels):
        raise UserError(
            "name a model with --model, or count label files with --from-labels. There is no "
            "default model, because one for another species gives plausible wrong numbers."
        )
    source = (
        ModelSource(inputs, model, out, germinated) if model else LabelSource(inputs, germinated)
    )
    source.fuse = fuse
    return source


class ImageError(UserError):
    """One image cannot be measured; the others still can."""


class Source(ABC):
    """Making one runs no model, so a sample sheet can be checked against `images` first."""

    images: dict[str, Path]
    # Images that have no label file. They are left out, but a sample sheet may list them.
    unlabelled: dict[str, Path]
    # Those of `images` whose labels are already known to be unreadable, with the cause.
    unreadable: dict[str, str]
    # Whether the pages of a TIFF are focal planes, to be fused into one image.
    fuse = False

    @property
    @abstractmethod
    def classes(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def germinated(self) -> tuple[str, ...] | None:
        """The classes that mean germinated, or None where that is not known."""

    @property
    @abstractmethod
    def has_points(self) -> bool: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Plain data for run.json and the report, under the key `model` or `labels`."""

    @abstractmethod
    def key(self, name: str) -> str:
        """Changes whenever the image or its field does."""

    @abstractmethod
    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        """An image's field. `pixels` is called only if the image has yet to be measured."""

    def read(self, name: str) -> np.ndarray:
        return read_image(ImageRef(self.images[name]), self.fuse)

    def read_sheet(self, path: Path) -> pd.DataFrame:
        """The sample sheet, checked against the images. Unreadable ones may be absent from it."""
        optional = {*self.unlabelled, *self.unreadable}
        sheet = read_sheet(path, self.images | self.unlabelled, optional)
        return sheet[sheet["image"].isin(self.images)].reset_index(drop=True)

    def calibrate(self, um_per_px: Mapping[str, float]) -> None:
        """Give the calibration of those images that have one, before any is measured."""
        return  # Only a model's search for the scale has a use for it.

    def reads_from(self, folder: Path) -> bool:
        """Whether label files in `folder` are among the inputs."""
        return False


class ModelSource(Source):
    """Predictions. The networks are loaded only once something is missing from the store."""

    def __init__(
        self,
        inputs: Sequence[Path | str],
        model: ModelChoice,
        out: Path,
        germinated: Sequence[str] = (),
    ) -> None:
        self.images = find_images(inputs, exclude=[out / OVERLAYS])
        self.unlabelled, self.unreadable = {}, {}
        self._model, self._named = model, germinated
        self._store = RecordStore(out / PRIVATE / "records" / digest(model.key))
        self._keys: dict[str, str] = {}
        self._um_per_px: dict[str, float] = {}
        # Body length in px, by the name of each image seen so far.
        self._diameters: dict[str, float] = {}
        self._measurer: Measurer | None = None
        self._loading = threading.Lock()
        self._scales = Scales(self.images, self._um_per_px, self.read, self._load, self._store)

    @cached_property
    def _description(self) -> dict[str, Any]:
        if (stored := self._store.load_model()) is None:
            measurer = self._load()
            stored = {
                "detector": measurer.detector.to_dict(),
                "keypoints": measurer.keypoints and measurer.keypoints.to_dict(),
                "score_threshold": measurer.score_threshold,
            }
            self._store.save_model(stored)
        return stored

    @cached_property
    def detector(self) -> ModelSpec:
        return ModelSpec.from_dict(self._description["detector"], "the stored model")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.detector.classes

    @property
    def germinated(self) -> tuple[str, ...] | None:
        named = germinated_classes(self.classes, self._named) if self._named else None
        # One class cannot tell germinated spores from others, whatever it is called.
        return (named or self.detector.germinated) if len(self.classes) > 1 else None

    @property
    def has_points(self) -> bool:
        return self._description["keypoints"] is not None

    def describe(self) -> dict[str, Any]:
        model = {"key": self._model.key, "settings": self._model.settings, **self._description}
        model |= dict(diameter=None, scale=None)
        if self.detector.body_size and self._diameters:
            diameter = float(np.median(list(self._diameters.values())))
            model |= dict(
                diameter=diameter,
                diameter_range=[min(self._diameters.values()), max(self._diameters.values())],
                scale=self.detector.body_size / diameter,
            )
        return {"model": model}

    def calibrate(self, um_per_px: Mapping[str, float]) -> None:
        self._um_per_px.update(um_per_px)

    def key(self, name: str) -> str:
        if name not in self._keys:
            # Only the germinated classes are given points.
            with_points = self.germinated if self.has_points else None
            stamp = image_stamp(self.images[name])
            extras = [part for part in (self.fuse and "fused", self._expected(name)) if part]
            self._keys[name] = digest(self._model.key, with_points, name, stamp, *extras)
        return self._keys[name]

    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        path, record = self.images[name], self._store.load(self.key(name))
        if record is None:
            if pixels is None:
                raise UserError(f"{path}: its measurements were removed during the run")
            image = pixels()
            objects, diameter = self._load().measure(image, self.germinated, self._expected(name))
            notes = dict(diameter=diameter) if diameter else {}
            record = Record(image.shape[1], image.shape[0], objects, notes)
            self._store.save(self.key(name), *record)
        width, height, objects, notes = record
        if "diameter" in notes:
            self._diameters[name] = notes["diameter"]
        return Field(name, ImageRef(path), width, height, self.classes, objects, "predicted", notes)

    def _expected(self, name: str) -> float | None:
        searched = self._model.settings["diameter"] is None and can_find_scale(self.detector)
        return self._scales.expected(name) if searched else None

    def _load(self) -> Measurer:
        with self._loading:
            if self._measurer is None:
                self._measurer = self._model.load()
            return self._measurer


class LabelSource(Source):
    """Label files in any format. A result folder, or its labels/, keeps the images' names."""

    def __init__(
        self,
        inputs: Sequence[Path | str],
        germinated: Sequence[str] = (),
        image_folders: Sequence[Path] = (),
    ) -> None:
        # A run with a model needs none of the label readers.
        from mmspore.io.labels.inputs import read_label_inputs

        self._inputs, self._named = [Path(given).resolve() for given in inputs], germinated
        found, self._earlier_runs = read_label_inputs(inputs, image_folders)
        self.fields = {each.name: each.field for each in found if each.field}
        self.unreadable = {each.name: each.cause for each in found if each.cause}
        self.images = {each.name: each.path for each in found if each.field or each.cause}
        self.unlabelled = {each.name: each.path for each in found if each.name not in self.images}

    @cached_property
    def classes(self) -> tuple[str, ...]:
        names = (name for field in self.fields.values() for name in field.classes)
        return tuple({class_key(name): name for name in names}.values())

    @cached_property
    def germinated(self) -> tuple[str, ...] | None:
        earlier = [name for run in self._earlier_runs for name in run.get("germinated") or ()]
        named = self._named or [name for name in earlier if name in self.classes]
        return germinated_classes(self.classes, named)

    @cached_property
    def has_points(self) -> bool:
        # Where nothing germinated, a keypoint model leaves no point in the files.
        return any(run.get("has_points") for run in self._earlier_runs) or any(
            field.objects.keypoints is not None for field in self.fields.values()
        )

    def describe(self) -> dict[str, Any]:
        origins = Counter(field.origin for field in self.fields.values())
        labels = {
            "files": len(self.fields),
            "reviewed": origins["labelled"],
            "unreviewed": origins["predicted"],
            "simulated": origins["simulated"],
        }
        return {"labels": labels}

    def key(self, name: str) -> str:
        field = self.field(name)
        shapes = [values.tobytes() for values in field.objects.arrays().values()]
        return digest(
            image_stamp(field.path), field.classes, field.origin, *shapes, *["fused"] * self.fuse
        )

    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        if name in self.unreadable:
            raise ImageError(self.unreadable[name])
        field = self.fields[name]
        if field.origin == "predicted":
            field = replace(field, objects=without_collapsed_bodies(field.objects))
        if self.has_points and field.objects.keypoints is None:
            missing = np.full((len(field.objects), 4, 2), np.nan)
            return replace(field, objects=replace(field.objects, keypoints=missing))
        return field

    def reads_from(self, folder: Path) -> bool:
        folder = folder.resolve()
        return any(path == folder.parent or path.is_relative_to(folder) for path in self._inputs)
