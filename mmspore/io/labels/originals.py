"""Which images are copies of one original, and so must share a split."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from mmspore.records import Field

from .layout import place_of, split_named

# Only marks that cannot be part of a real name, such as `root_rot_12` or `bright_03`.
_CHANGE = (
    r"aug(?:ment(?:ed)?)?(?:[_-]?\d{1,3})?|[hv]?flip(?:ped|lr|ud|[_-]?[hvxy])?|mirror(?:ed)?"
    r"|rot\d+|rotat(?:ed?|ion)(?:[_-]?\d+)?"
    r"|(?:copy|nois[ey]|blur(?:red)?|bright(?:ness)?|scaled?)\d?"
)
_COPY_MARKS = re.compile(rf"^aug(?:mented)?[_-]|(?:[\s_-]+(?:{_CHANGE}))+$", re.IGNORECASE)
_COPY_FOLDER = re.compile(r"aug(?:ment(?:ed|ations?))?", re.IGNORECASE)


def original_of(name: str) -> str:
    """What augmented copies of one image share: `a_flip.png` and `a.png` both give `a`."""
    path = PurePosixPath(name)
    # Roboflow's names are unique to an original, whichever folder a copy lies in.
    if ".rf." in path.name:
        return path.name.partition(".rf.")[0]
    folders = [part for part in place_of(path.parent.parts) if not _COPY_FOLDER.fullmatch(part)]
    return "/".join([*folders, _COPY_MARKS.sub("", path.stem)])


def group_copies(fields: Sequence[Field]) -> np.ndarray:
    """(N,) a number for each field, shared by copies: those named so, and identical files."""
    names = [original_of(field.name) for field in fields]
    # `train/a_flip` is a copy of `val/a`, unless train has an `a` of its own.
    plain = {
        name
        for name, field in zip(names, fields, strict=True)
        if PurePosixPath(field.name).stem == name.rpartition("/")[2]
    }
    anywhere = {
        name: "/".join(p for p in name.split("/") if not split_named([p])) for name in names
    }
    home = {anywhere[name]: name for name in sorted(plain)}
    names = [name if name in plain else home.get(anywhere[name], anywhere[name]) for name in names]
    # A file's positions are separate fields, and the times of one position are not.
    files = _first_identical([field.path for field in fields])
    return join_groups(
        names, [(file, f.image.series) for file, f in zip(files, fields, strict=True)]
    )


def leaked_fields(splits: Mapping[str, Sequence[Field]]) -> dict[Field, Field]:
    """Each field that has a copy in a later split, with that copy. `splits` starts with train."""
    members = [(split, field) for split, fields in splits.items() for field in fields]
    if len({split for split, _ in members}) < 2:
        return {}
    copies = group_copies([field for _, field in members]).tolist()
    last = dict(zip(copies, members, strict=True))
    return {
        field: last[group][1]
        for group, (split, field) in zip(copies, members, strict=True)
        if last[group][0] != split
    }


def join_groups(*groupings: Sequence[Hashable]) -> np.ndarray:
    """(N,) the first member of each item's group, where sharing any one key joins two items."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(groupings[0])))
    for keys in groupings:
        first: dict[Hashable, int] = {}
        for item, key in enumerate(keys):
            groups.merge(first.setdefault(key, item), item)
    leaders: dict[int, int] = {}
    return np.array([leaders.setdefault(groups[item], item) for item in groups])


def _first_identical(paths: Sequence[Path]) -> list[Path]:
    """For each file, the first with the same bytes. Only likely pairs are read in full."""
    alike: dict[tuple[int, int], list[Path]] = defaultdict(list)
    firsts = []
    for path in paths:
        if not path.exists():
            firsts.append(path)
            continue
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(size // 2)
            earlier = alike[size, hash(file.read(16384))]
        copies = (other for other in earlier if other == path or filecmp.cmp(other, path, False))
        same = next(copies, None)
        if same is None:
            earlier.append(path)
        firsts.append(same or path)
    return firsts
