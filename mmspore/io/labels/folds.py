"""Cross-validation: every labelled image is tested once, by a model that never saw its slide."""

from collections import defaultdict
from pathlib import Path

from mmspore.errors import UserError
from mmspore.records import Field

from .originals import group_copies, join_groups
from .saved_split import SAVED_SPLIT_NAME, SavedSplit
from .sets import LabelledSet
from .splits import group_keys, hold_out_val


def split_for_fold(
    labelled: LabelledSet, fold: int, folds: int, group_by: str | None, sheet: Path | None
) -> dict[str, tuple[Field, ...]]:
    """Part `fold` (from 0) of all the images as test, and the others as train and val."""
    fields, beside = labelled.fields, labelled.root / SAVED_SPLIT_NAME
    if beside.is_file() and not group_by:
        saved = SavedSplit.read(beside)
        group_by, sheet = saved.group_by, sheet or (Path(saved.sheet) if saved.sheet else None)
    keys = group_keys(labelled, fields, SavedSplit(0, group_by, str(sheet) if sheet else None))
    groups = defaultdict(list)
    for index, leader in enumerate(join_groups(group_copies(fields).tolist(), keys)):
        groups[leader].append(index)
    parts: list[list[list[int]]] = [[] for _ in range(min(folds, len(groups)))]
    for group in sorted(groups.values(), key=len, reverse=True):
        min(parts, key=lambda part: sum(map(len, part))).append(group)
    # Training and validation need a group each.
    if len(groups) < max(folds, max(map(len, parts)) + 2):
        raise UserError(
            f"{labelled.root}: {len(groups)} separate images or slides are too few for {folds} "
            "folds. Label more, or change --folds or --group-by."
        )
    tested = {index for group in parts[fold] for index in group}
    others = [field for index, field in enumerate(fields) if index not in tested]
    splits = hold_out_val(labelled, others, group_by, sheet)
    return splits | dict(test=tuple(fields[index] for index in sorted(tested)))
