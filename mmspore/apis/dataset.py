"""Checking, converting and splitting labelled images."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore.errors import UserError
from mmspore.io.files import PARTIAL, writing
from mmspore.io.folders import absolute, is_passed_over
from mmspore.io.images import read_image
from mmspore.io.labels.conversion import IMAGE_FOLDERS, write_labels
from mmspore.io.labels.saved_split import SAVED_SPLIT_NAME
from mmspore.io.labels.sets import LabelledSet, read_labels, scan_labels
from mmspore.io.labels.splits import split_fields
from mmspore.records import Field

logger = logging.getLogger(__name__)


def check_dataset(path: Path | str, *, images: Sequence[Path] = ()) -> LabelledSet:
    """Read the labels and decode every labelled image. What is wrong is in `faults`."""
    labelled = scan_labels(path, images=images)
    damaged = []
    for field in tqdm(labelled.fields, desc="Decoding", unit="image", delay=1):
        try:
            read_image(field.image)
        except UserError as error:
            damaged.append(str(error))
    return replace(labelled, faults=(*labelled.faults, *damaged))


def convert_dataset(
    path: Path | str, out: Path | str, to: str, *, images: Sequence[Path] = ()
) -> LabelledSet:
    """Write images, labels and declared splits to a new folder, and return that set.

    `to` is labelme, coco, yolo or voc.
    """
    labelled = read_labels(path, images=images)
    return _write_copy(labelled, _with_loose_fields(labelled), to, Path(path), Path(out))


def split_dataset(
    path: Path | str,
    *,
    out: Path | str | None = None,
    group_by: str | None = None,
    seed: int = 0,
    samples: Path | None = None,
    images: Sequence[Path] = (),
) -> dict[str, tuple[Field, ...]]:
    """Split without leaks, keeping declared splits.

    The split is recorded beside the data, where later commands find it. With `out`, the data is
    left as it is and a split copy is written there.
    """
    labelled = read_labels(path, images=images)
    saved_at = None if out else labelled.root / SAVED_SPLIT_NAME
    splits = split_fields(labelled, saved_at, group_by, seed, samples)
    if out:
        return _write_copy(labelled, splits, labelled.format, Path(path), Path(out)).splits
    if saved_at and saved_at.is_file():
        logger.info(f"The split is saved in {saved_at}")
    else:
        logger.info(f"{path} declares its own splits, which are kept")
    return splits


def summarise(labelled: LabelledSet) -> pd.DataFrame:
    """Images and objects in each declared split, and in none."""
    parts = _with_loose_fields(labelled)
    loose = "no split" if labelled.splits else "all"
    return count_objects({split or loose: part for split, part in parts.items()})


def count_objects(splits: Mapping[str, Sequence[Field]]) -> pd.DataFrame:
    """One row a split: `split`, `images`, `boxes`, and the boxes of each class."""
    rows, classes = [], next(iter(splits.values()))[0].classes
    for split, fields in splits.items():
        labels = np.concatenate([field.objects.labels for field in fields])
        rows.append([split, len(fields), len(labels), *np.bincount(labels, minlength=len(classes))])
    return pd.DataFrame(rows, columns=["split", "images", "boxes", *classes])


def _with_loose_fields(labelled: LabelledSet) -> dict[str, tuple[Field, ...]]:
    placed = {field for fields in labelled.splits.values() for field in fields}
    loose = tuple(field for field in labelled.fields if field not in placed)
    return {**labelled.splits, "": loose} if loose else labelled.splits


def _write_copy(
    labelled: LabelledSet, splits: Mapping[str, Sequence[Field]], to: str, path: Path, out: Path
) -> LabelledSet:
    out = absolute(out)
    if to not in IMAGE_FOLDERS:
        raise UserError(f"{to}: not one of the formats {', '.join(IMAGE_FOLDERS)}")
    if out.exists() and (out.is_file() or not all(map(is_passed_over, out.iterdir()))):
        raise UserError(f"{out}: is not an empty folder. Choose a new one.")
    if out.is_relative_to(absolute(path)):
        raise UserError(f"{out}: lies inside {path}, where every image would then be read twice")
    _warn_of_losses(labelled, to)
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        # Written under a hidden name first, so that half a set never passes for a whole one.
        with tempfile.TemporaryDirectory(dir=out, prefix=PARTIAL) as partial:
            write_labels(splits, to, Path(partial))
            for entry in list(Path(partial).iterdir()):
                entry.rename(out / entry.name)
    copy = scan_labels(out)
    logger.info(f"Wrote {len(copy.fields)} images with {to} labels to {out}")
    return copy


def _warn_of_losses(labelled: LabelledSet, to: str) -> None:
    objects = labelled.fields[0].objects
    if objects.keypoints is not None and to == "voc":
        logger.warning("VOC has no points, so the Heads and Tails are not copied")
    if objects.contours is not None and (
        to == "voc" or (to == "yolo" and objects.keypoints is not None)
    ):
        logger.warning(f"The outlines become boxes, because {to} has no place for them here")
    if to != "labelme" and {field.origin for field in labelled.fields} != {"labelled"}:
        logger.warning(
            f"Some labels are simulated or are unreviewed predictions. {to} cannot record that, "
            "so the copy will pass for manual labels."
        )
