"""How many images and objects a labelled set has in each split."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mmspore.records import Field

from .sets import LabelledSet


def summarise(labelled: LabelledSet) -> pd.DataFrame:
    """Images and objects in each declared split, and in none."""
    parts = with_loose_fields(labelled)
    loose = "no split" if labelled.splits else "all"
    return count_objects({split or loose: part for split, part in parts.items()})


def count_objects(splits: Mapping[str, Sequence[Field]]) -> pd.DataFrame:
    """One row a split: `split`, `images`, `boxes`, and the boxes of each class."""
    rows, classes = [], next(iter(splits.values()))[0].classes
    for split, fields in splits.items():
        labels = np.concatenate([field.objects.labels for field in fields])
        rows.append([split, len(fields), len(labels), *np.bincount(labels, minlength=len(classes))])
    return pd.DataFrame(rows, columns=["split", "images", "boxes", *classes])


def with_loose_fields(labelled: LabelledSet) -> dict[str, tuple[Field, ...]]:
    placed = {field for fields in labelled.splits.values() for field in fields}
    loose = tuple(field for field in labelled.fields if field not in placed)
    return {**labelled.splits, "": loose} if loose else labelled.splits
