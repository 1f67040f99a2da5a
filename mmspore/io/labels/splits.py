"""Splitting labelled images 8:1:1 so that nothing in training is seen again in scoring."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from mmspore.errors import UserError
from mmspore.io.folders import absolute
from mmspore.records import Field

from .layout import SPLITS, place_of, split_named
from .originals import group_copies, join_groups, leaked_fields, original_of
from .saved_split import SAVED_SPLIT_NAME, SavedSplit
from .sets import LabelledSet

logger = logging.getLogger(__name__)
_HELD_OUT_SHARE = 0.1
# With fewer slides than this, a test split would take too much from training.
_FEWEST_GROUPS = {"val": 2, "test": 6}
# Fewer folders or name stems than this are taken for kinds of image, not for slides.
_FEWEST_SLIDES = 3
_FIELD_NUMBER = re.compile(
    r"([\s_.-]+(f|fov|field|pos|img|image|tile)?[\s_-]*\(?\d+\)?)(_(jpe?g|png|bmp|tiff?))?$",
    re.IGNORECASE,
)


class TooFewToSplit(UserError):
    """Such images can be scored, but not trained on."""


def split_fields(
    labelled: LabelledSet,
    saved_at: Path | None,
    group_by: str | None = None,
    seed: int = 0,
    sheet: Path | None = None,
) -> dict[str, tuple[Field, ...]]:
    """The train, val and test fields. An empty split has no key.

    Declared splits are kept, less any copy of a held-out image; if they lack val, it is taken
    from train. Other data is split 8:1:1. What is chosen here goes to `saved_at`, and an image
    that is recorded there never moves.

    `group_by` names what must stay together: `folder`, a folder level from 1, a column of
    `sheet`, a regular expression on the image's name, or `image` for copies only.
    """
    declared, beside = labelled.splits, labelled.root / SAVED_SPLIT_NAME
    known = {field.name: split for split, fields in declared.items() for field in fields}
    to_fill: tuple[str, ...]
    if beside.is_file() or not declared:
        pool, to_fill = labelled.fields, ("val", "test")
    elif "train" in declared and "val" not in declared:
        pool, to_fill = declared["train"], ("val",)
        known = {name: split for name, split in known.items() if split != "train"}
    else:
        pool, to_fill = (), ()
        if group_by:
            logger.warning(f"{labelled.root} declares its splits, so --group-by has no effect")

    if pool:
        saved = SavedSplit(seed, group_by, str(absolute(sheet)) if sheet else None)
        for path in (saved_at, beside):
            if path and path.is_file():
                saved = SavedSplit.read(path)
                if group_by not in (None, saved.group_by) or seed not in (0, saved.seed):
                    raise UserError(
                        f"{path}: this split was made with another grouping or seed. Delete it to "
                        "split afresh, and then do not score earlier models on the new split."
                    )
                known = saved.images | known
        if sheet:
            saved = replace(saved, sheet=str(absolute(sheet)))
        if any(field.name not in known for field in pool):
            known |= _assign(labelled, pool, known, to_fill, saved)
        if saved_at and (known != saved.images or not saved_at.is_file()):
            replace(saved, images=dict(sorted(known.items()))).write(saved_at)

    splits = {s: tuple(f for f in labelled.fields if known.get(f.name) == s) for s in SPLITS}
    leaked = leaked_fields(splits)
    splits = {s: tuple(f for f in fields if f not in leaked) for s, fields in splits.items()}
    return {split: fields for split, fields in splits.items() if fields}


def hold_out_val(
    labelled: LabelledSet,
    fields: Sequence[Field],
    group_by: str | None = None,
    sheet: Path | None = None,
) -> dict[str, tuple[Field, ...]]:
    """Some of a set's fields as train and val, 9:1."""
    chosen = _assign(
        labelled, fields, {}, ("val",), SavedSplit(0, group_by, str(sheet) if sheet else None)
    )
    return {s: tuple(f for f in fields if chosen[f.name] == s) for s in ("train", "val")}


def _assign(
    labelled: LabelledSet,
    fields: Sequence[Field],
    known: dict[str, str],
    to_fill: Sequence[str],
    saved: SavedSplit,
) -> dict[str, str]:
    """A split for each field that has none: its group's, or else the one that is short."""
    copies = group_copies(fields).tolist()
    groups = defaultdict(list)
    for index, leader in enumerate(join_groups(copies, group_keys(labelled, fields, saved))):
        groups[leader].append(index)
    if len(groups) < _FEWEST_GROUPS["val"]:
        raise TooFewToSplit(
            f"{fields[0].path.parent}: all labelled images are one original or one group, so "
            "none can be held out for validation. Label more, or change --group-by."
        )
    # Copies count once, so that augmented originals do not outweigh the others.
    sizes = {leader: len({copies[i] for i in members}) for leader, members in groups.items()}

    chosen, filled = {}, Counter[str]()
    for leader, members in groups.items():
        earlier = {known.get(fields[index].name) for index in members}
        # If a new image joins groups of two splits, training is the side that cannot flatter.
        if split := next((split for split in SPLITS if split in earlier), None):
            chosen[leader] = split
            filled[split] += sizes[leader]
    free = sorted(
        groups.keys() - chosen.keys(),
        key=lambda leader: hashlib.sha256(f"{saved.seed} {fields[leader].name}".encode()).digest(),
    )
    target = _HELD_OUT_SHARE * sum(sizes.values())
    for split in to_fill:
        if len(groups) < _FEWEST_GROUPS[split]:
            continue
        for leader in free:
            if leader not in chosen and filled[split] + sizes[leader] / 2 < target:
                chosen[leader] = split
                filled[split] += sizes[leader]
        left = [leader for leader in free if leader not in chosen]
        if not filled[split] and len(left) > (not filled["train"]):
            chosen[min(left, key=sizes.__getitem__)] = split
    return {
        fields[index].name: chosen.get(leader, "train")
        for leader, members in groups.items()
        for index in members
        if fields[index].name not in known
    }


def group_keys(
    labelled: LabelledSet, fields: Sequence[Field], saved: SavedSplit
) -> Sequence[Hashable]:
    names, group_by = [field.name for field in fields], saved.group_by
    folders = [
        tuple(part for part in place_of(name.split("/")[:-1]) if not split_named([part]))
        for name in names
    ]
    if group_by is None:
        stems = [_FIELD_NUMBER.sub("", original_of(name)) for name in names]
        originals = len(set(map(original_of, names)))
        # One stem with most of the images, such as a camera's `IMG`, is not a slide.
        is_even = max(Counter(stems).values()) <= 0.6 * len(stems)
        if _FEWEST_SLIDES <= len(set(folders)) < originals:
            logger.info(
                f"Each of the {len(set(folders))} folders stays in one split (see --group-by)"
            )
            return folders
        if _FEWEST_SLIDES <= len(set(stems)) < originals and is_even:
            logger.info(f"Images named like {stems[0]}_N stay in one split (see --group-by)")
            return stems
        logger.info("Splitting image by image; use --group-by if several show one slide")
        return names
    if saved.sheet and (column := _sheet_column(labelled, fields, Path(saved.sheet), group_by)):
        return column
    if group_by == "image":
        return names
    if level := re.fullmatch(r"folder|(?:folder[:=]?)?([1-9]\d*)", group_by):
        return [parts[: int(level[1])] if level[1] else parts for parts in folders]
    try:
        matches = [re.search(group_by, name) for name in names]
    except re.error as error:
        raise UserError(f"--group-by {group_by}: not a regular expression ({error})") from error
    if None in matches:
        raise UserError(
            f"--group-by {group_by}: not `folder`, a level or a column of the sample sheet, "
            f"and as a pattern it does not match {names[matches.index(None)]}"
        )
    return [match.groups() or match[0] for match in matches if match]


def _sheet_column(
    labelled: LabelledSet, fields: Sequence[Field], sheet: Path, column: str
) -> list[str] | None:
    from mmspore.io.tables.cells import find_columns  # pandas is slow to import

    from .sheets import sheet_of_labelled

    names = [field.name for field in fields]
    table = sheet_of_labelled(sheet, labelled, names).set_index("image")
    try:
        (heading,) = find_columns(table, sheet, [column])
    except UserError:
        return None
    values = table.loc[names, heading].astype(str)
    if (values == "").any():
        raise UserError(f"{sheet}: {heading} is blank for {(values == '').idxmax()}")
    return values.tolist()
