"""The labelled images behind a table: as given or simulated, and as its rows train on them."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mmspore.assay.stems import stem_part
from mmspore.datasets.sizes import keypoint_spores
from mmspore.datasets.training_data import TrainingData, ensure_simulated, load_training_data
from mmspore.engine.runner.test_run import choose_split
from mmspore.io.files import atomic_path
from mmspore.io.labels import read_labels
from mmspore.io.labels.labelme import write_labelme
from mmspore.io.labels.sheets import sheet_of_labelled
from mmspore.io.results.folder import RUN_FILE
from mmspore.io.results.store import digest
from mmspore.records import Field, ImageRef, germinated_classes
from mmspore.simulation.blended_sets import blend

from .fingerprints import data_digest

SMOKE_IMAGES = dict(train=6, val=2, test=2)
_SMOKE_SPORES = dict(size=(576, 480), diameter=32, spores=8, rate=60)
_SMOKE_STEMS = dict(size=(320, 320), sections=1)


@dataclass(frozen=True, eq=False)
class Dataset:
    """`settings` is a config's `data`. What is made from the images goes into `folder`."""

    settings: Mapping[str, Any]
    blending: Mapping[str, Any] | None
    smoke: bool
    folder: Path

    @cached_property
    def simulation(self) -> dict[str, Any] | None:
        """How the images are drawn, if the user gave none."""
        if self.settings.get("path"):
            return None
        options = dict(self.settings["simulated"])
        if self.smoke:
            tiny = _SMOKE_STEMS if options["kind"] == "stems" else _SMOKE_SPORES
            return dict(kind=options["kind"], images=sum(SMOKE_IMAGES.values()), seed=0, **tiny)
        return options

    @cached_property
    def _given(self) -> dict[str, Any]:
        path = ensure_simulated(self.simulation) if self.simulation else self.settings["path"]
        kept = {key: value for key, value in self.settings.items() if key != "simulated"}
        return dict(kept, path=str(Path(path).resolve()))

    @cached_property
    def source(self) -> TrainingData:
        return load_training_data(self._given)

    @cached_property
    def germinated(self) -> tuple[str, ...] | None:
        named = self.settings.get("germinated") or ()
        return germinated_classes(self.source.classes, [named] if isinstance(named, str) else named)

    @cached_property
    def contents(self) -> set[str]:
        """Which of `stems`, `spores`, `germination` and `keypoints` the labels offer."""
        stems = any(map(stem_part, self.source.classes)) and self.germinated is None
        spores = (keypoint_spores(field, self.germinated) for field in self._fields)
        offered = dict(
            stems=stems,
            spores=not stems,
            germination=self.germinated is not None,
            keypoints=any(map(len, spores)),
        )
        return {name for name, there in offered.items() if there}

    @cached_property
    def sheet(self) -> pd.DataFrame | None:
        if not (samples := self.settings.get("samples")):
            return None
        names = [field.name for field in self._fields]
        sheet = sheet_of_labelled(Path(samples), read_labels(Path(self._given["path"])), names)
        if {"compound", "dose"} <= {*sheet}:  # The papers have one control for all compounds.
            sheet = sheet.assign(compound=sheet["compound"].mask(sheet["dose"] == 0, "Control"))
        return sheet

    @cached_property
    def training(self) -> dict[str, Any]:
        """The `data` of a config that trains on this."""
        data = self._given
        if self.smoke and not self.simulation:
            data = _split_already(data, self._copy_a_few())
        return _split_already(data, self._blend(data)) if self.blending else data

    @cached_property
    def training_source(self) -> TrainingData:
        return load_training_data(self.training)

    @cached_property
    def digest(self) -> str:
        return data_digest(self.training_source)

    def scored_fields(self) -> tuple[str, list[Field]]:
        """The split that scores the given images, less any that a blend learned from."""
        split = choose_split(self.source, None)
        used = []
        if self.blending:
            sources = json.loads(Path(self.training["path"], RUN_FILE).read_bytes())["sources"]
            used = sources["train"] + (sources.get("val", []) if split == "test" else [])
        return split, [field for field in self.source.splits[split] if field.name not in used]

    def describe(self, as_trained: bool) -> str:
        given = f"{len(self._fields)} images of {self.source.name}"
        if self.simulation:
            given = f"{len(self._fields)} simulated {self.simulation['kind']} images"
        elif self.source.simulated:
            given += " (simulated)"
        if not as_trained or self.training == self._given:
            return given
        count = sum(map(len, self.training_source.splits.values()))
        return f"{count} images blended from {given}" if self.blending else f"{count} of {given}"

    @property
    def _fields(self) -> list[Field]:
        return [field for fields in self.source.splits.values() for field in fields]

    def _copy_a_few(self) -> Path:
        """A smoke run's share of each split: images with keypoints if any have them."""

        def usefulness(field: Field) -> tuple[bool, bool]:
            return len(keypoint_spores(field, self.germinated)) > 0, len(field.objects) > 0

        splits = {
            split: tuple(sorted(fields, key=usefulness, reverse=True)[: SMOKE_IMAGES[split]])
            for split, fields in self.source.splits.items()
            if split in SMOKE_IMAGES
        }
        folder = self.folder / f"smoke-{data_digest(replace(self.source, splits=splits))[:8]}"
        for split, fields in splits.items():
            for number, field in enumerate(fields):
                name = f"{split}/{split}{number}{field.path.suffix}"
                with atomic_path(folder / name) as partial:
                    shutil.copyfile(field.path, partial)
                copy = replace(field, name=name, image=ImageRef(folder / name))
                write_labelme(copy, copy.path.with_suffix(".json"))
        return folder

    def _blend(self, data: Mapping[str, Any]) -> Path:
        options = dict(self.blending or {})
        if self.smoke:
            options["images"] = sum(SMOKE_IMAGES.values())
        key = digest(data_digest(load_training_data(data)), sorted(options.items()))
        folder = self.folder / f"blended-{key[:8]}"
        if not (folder / "realism.csv").is_file():  # the last file to be written
            samples = Path(data["samples"]) if data.get("samples") else None
            blend(data["path"], folder, group_by=data.get("group_by"), samples=samples, **options)
        return folder


def _split_already(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    kept = {key: value for key, value in data.items() if key not in ("group_by", "samples", "fold")}
    return dict(kept, path=str(folder.resolve()))
