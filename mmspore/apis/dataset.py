"""Checking, converting and splitting labelled images."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from mmspore.errors import UserError
from mmspore.io.images import read_image
from mmspore.io.labels.conversion import IMAGE_FOLDERS
from mmspore.io.labels.copies import write_copy
from mmspore.io.labels.inventory import count_objects, summarise, with_loose_fields
from mmspore.io.labels.saved_split import SAVED_SPLIT_NAME
from mmspore.io.labels.sets import LabelledSet, read_labels, scan_labels
from mmspore.io.labels.splits import split_fields
from mmspore.records import Field

__all__ = ["check_dataset", "convert_dataset", "count_objects", "split_dataset", "summarise"]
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
    path: Path | str,
    out: Path | str,
    to: str,
    *,
    images: Sequence[Path] = (),
    keep_empty: bool = False,
) -> LabelledSet:
    """Write images, labels and declared splits to a new folder, and return that set.

    `to` is labelme, coco, yolo or voc. `keep_empty` takes images with nothing marked as empty.
    """
    labelled = read_labels(path, images=images, keep_empty=keep_empty)
    return write_copy(labelled, with_loose_fields(labelled), to, Path(path), Path(out))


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
        to = labelled.format if labelled.format in IMAGE_FOLDERS else "labelme"
        return write_copy(labelled, splits, to, Path(path), Path(out)).splits
    if saved_at and saved_at.is_file():
        logger.info(f"The split is saved in {saved_at}")
    else:
        logger.info(f"{path} declares its own splits, which are kept")
    return splits
