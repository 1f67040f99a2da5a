"""Checking a run against manual scoring, and offering a few images to score."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mmspore.assay.counting import Counting
from mmspore.assay.grouping import Grouping
from mmspore.assay.rules import ANY_TUBE
from mmspore.assay.tally import Tally
from mmspore.errors import UserError
from mmspore.io.files import image_digest
from mmspore.io.results.folder import ResultFolder
from mmspore.io.tables.cells import first_few, write_table
from mmspore.io.tables.sheets import read_hand_counts
from mmspore.records import Field, ImageRef, class_key, germinated_classes
from mmspore.records.classes import kind_of

from .model_choice import ModelChoice
from .networks import training_images_of
from .options import Options
from .sources import LabelSource, ModelSource, Source

if TYPE_CHECKING:
    from mmspore.assay.agreement import Agreement

log = logging.getLogger(__name__)

SAMPLE_FILE = "to_score.csv"


class ManualScoring:
    """Hand counts or label files for some of a run's images, read before anything is measured."""

    def __init__(self, path: Path, source: Source) -> None:
        self._path, self._source = path, source
        self._counts: pd.DataFrame | None = None
        self._fields: dict[str, Field] = {}
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
            self._counts = read_hand_counts(path, source.paths)
        else:
            self._fields = reviewed_fields(path, source)
        if isinstance(source, ModelSource):
            self._leave_out_training_images(source.model)

    def _leave_out_training_images(self, model: ModelChoice) -> None:
        """A model agrees with the labels that it learned from, however badly it counts others."""
        networks = filter(None, (model.detector, model.keypoints))
        learned = {each for network in networks for each in training_images_of(network)}
        names = {*(self._fields if self._counts is None else self._counts["image"])}
        paths = self._source.paths
        seen = {name for name in names if learned and image_digest(paths[name]) in learned}
        if not seen:
            return
        if seen == names:
            raise UserError(
                f"{self._path}: the model was trained on every image that is scored here, so they "
                "cannot check it. Score some others."
            )
        log.info("%s: left out %d images that the model was trained on.", self._path, len(seen))
        self._fields = {name: field for name, field in self._fields.items() if name not in seen}
        if self._counts is not None:
            self._counts = self._counts[~self._counts["image"].isin(seen)]

    @property
    def simulated(self) -> bool:
        return any(field.origin == "simulated" for field in self._fields.values())

    def compare(
        self, tally_of: Callable[[str], Tally | None], grouping: Grouping, counting: Counting
    ) -> "Agreement":
        """`tally_of` gives the run's count of an image, or None if it failed."""
        from mmspore.assay.agreement import compare_with_manual

        manual = self._count_labels(counting) if self._counts is None else self._counts
        counted = _count_table({name: tally_of(name) for name in manual["image"]})
        machine = grouping.sheet[["image", *grouping.treatment]].merge(counted, on="image")
        return compare_with_manual(machine, manual, grouping.treatment)

    def _count_labels(self, counting: Counting) -> pd.DataFrame:
        classes = next(iter(self._fields.values())).classes
        germinated = germinated_classes(classes)
        if germinated is None and counting.germinated is not None:
            known = {class_key(name) for name in self._source.classes}
            if strangers := [n for n in classes if not (class_key(n) in known or kind_of(n))]:
                raise UserError(
                    f"{self._path}: has the classes {', '.join(strangers)}, "
                    f"which are not among this run's: {', '.join(self._source.classes)}"
                )
            germinated = (*counting.germinated, *(n for n in classes if kind_of(n) == "germinated"))
        tallies = {}
        for name, field in self._fields.items():
            # Points decide the border rule, so the labels use theirs only if the run has some too.
            objects = field.objects
            if not self._source.has_points:
                objects = replace(objects, keypoints=None, tubes=None)
            # Someone who drew no tubes has applied the lab's rule in choosing the class.
            rule = (
                ANY_TUBE if objects.keypoints is None and objects.tubes is None else counting.rule
            )
            count = replace(counting, germinated=germinated, rule=rule)
            tallies[name] = count(replace(field, name=name, objects=objects)).tally()
        return _count_table(tallies)


def _count_table(tallies: Mapping[str, Tally | None]) -> pd.DataFrame:
    rows = [(name, t.spores, t.germinated, t.degree) for name, t in tallies.items() if t]
    return pd.DataFrame(rows, columns=["image", "spores", "germinated", "degree"])


def reviewed_fields(path: Path, source: Source) -> dict[str, Field]:
    """The labels at `path` that are not unreviewed predictions, by the run's image names."""
    folders = sorted({image.path.parent for image in source.images.values()})
    fields = LabelSource(Options([path], path), image_folders=folders).fields.values()
    reviewed = [field for field in fields if field.origin != "predicted" and not field.partial]
    if not reviewed:
        raise UserError(
            f"{path}: holds only partly labelled fields, or predictions that nobody has reviewed. "
            "In Labelme, correct some, or tick their 'reviewed' flag."
        )
    if len(reviewed) < len(fields):
        log.info(
            "%s: %d unreviewed or partly labelled files are left out.",
            path,
            len(fields) - len(reviewed),
        )
    return _matched(reviewed, source.images, path)


def _matched(fields: list[Field], images: Mapping[str, ImageRef], source: Path) -> dict[str, Field]:
    """Fields by the run's name for their image: the same file, or else a copy of that name."""
    by_path = {_resolved(image): name for name, image in images.items()}
    by_ending = defaultdict(list)
    for name in images:
        parts = name.split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(name)
    matched, strangers = {}, []
    for field in fields:
        name = by_path.get(_resolved(field.image), field.name)
        names = [name] if name in images else by_ending[name]
        if len(names) == 1:
            matched[names[0]] = field
        else:
            strangers.append(field.name)
    cause = f"{source}: cannot match {first_few(strangers, 3)} to one image of this run"
    if not matched:
        raise UserError(cause)
    if strangers:
        log.warning("%s; left out of the agreement.", cause)
    return matched


def _resolved(image: ImageRef) -> ImageRef:
    return replace(image, path=Path(os.path.realpath(image.path)))


def offer_sample(
    images: pd.DataFrame, grouping: Grouping, folder: ResultFolder, staging: Path
) -> int:
    """Write a blank table of hand counts for a few random images; return how many."""
    from mmspore.assay.agreement import sample_for_scoring

    measured = grouping.sheet[grouping.sheet["image"].isin(images.dropna(subset="spores")["image"])]
    names = sample_for_scoring(measured, grouping.treatment)
    if not folder.is_edited(SAMPLE_FILE):
        blank = pd.DataFrame({"image": names, "spores": None, "germinated": None})
        write_table(blank, staging / SAMPLE_FILE)
    return len(names)
