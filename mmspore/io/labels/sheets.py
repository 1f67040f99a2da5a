"""The sample sheet of a labelled set, which may list the rest of its assay too."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from mmspore.io.tables.sheets import read_sheet

from .sets import LabelledSet


def sheet_of_labelled(path: Path, labelled: LabelledSet, needed: Collection[str]) -> pd.DataFrame:
    """The rows of the `needed` images, by name."""
    root = labelled.root
    images = {p.relative_to(root).as_posix(): p for p in labelled.unlabelled if root in p.parents}
    images |= {field.name: field.path for field in labelled.fields}
    sheet = read_sheet(path, images, optional=images.keys() - {*needed})
    return sheet[sheet["image"].isin(needed)]
