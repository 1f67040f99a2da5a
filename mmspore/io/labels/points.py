"""Which spore each loose Head or Tail belongs to. A doubtful point is reported and left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmspore.records import KEYPOINT_NAMES, germinated_classes
from mmspore.records.geometry import box_sizes

from .annotations import Shape, no_points

# A Tail's index is its Head's plus this.
_HEAD_TO_TAIL = 2


class Point(NamedTuple):
    group: str | None
    # Into KEYPOINT_NAMES.
    kind: int
    x: float
    y: float


def attach_points(shapes: Sequence[Shape], points: Sequence[Point], faults: list[str]) -> None:
    """Set the keypoints of `shapes`."""
    owners = _possible_owners(shapes, [shape.group for shape in shapes], points)
    settled = {(found[0], point.kind) for point, found in owners.items() if len(found) == 1}
    tubed = [n for n, shape in enumerate(shapes) if germinated_classes([shape.label]) != ()]
    lacking = {
        tail: [
            n for n in tubed if (n, tail - _HEAD_TO_TAIL) in settled and (n, tail) not in settled
        ]
        for tail in range(_HEAD_TO_TAIL, len(KEYPOINT_NAMES))
    }
    claims = defaultdict(list)
    for point, found in owners.items():
        # A Tail outside every box can only be that of the one spore which lacks it.
        if len(candidates := found or lacking.get(point.kind, [])) == 1:
            claims[candidates[0], point.kind].append(point)
        else:
            where = f"{len(found)} boxes, so it is ambiguous" if found else "no box that lacks it"
            faults.append(
                f"{KEYPOINT_NAMES[point.kind]} at ({point.x:.0f}, {point.y:.0f}) lies in {where}; "
                "dropped. Give it the group id of its box."
            )
    for (number, kind), claimed in claims.items():
        shape = shapes[number]
        if len(claimed) == 1:
            shape.keypoints = no_points() if shape.keypoints is None else shape.keypoints
            shape.keypoints[kind] = claimed[0].x, claimed[0].y
        else:
            faults.append(
                f"{shape} has {len(claimed)} {KEYPOINT_NAMES[kind]} points, which is ambiguous; "
                "they are dropped"
            )


def _possible_owners(
    shapes: Sequence[Shape], groups: Sequence[str | None], points: Sequence[Point]
) -> dict[Point, list[int]]:
    """By group id; for a Tail, by the Head of its group; or else by the boxes that hold it."""
    members = defaultdict(list)
    for number, group in enumerate(groups):
        if group is not None:
            members[group].append(number)
    owners = {p: members[p.group] for p in points if p.group and len(members[p.group]) == 1}
    tied = {(found[0], point.kind) for point, found in owners.items()}

    if not (loose := set(points) - owners.keys()):
        return owners
    import shapely

    boxes = np.array([shape.box for shape in shapes]).reshape(-1, 4)
    # Heads lie on the edge of a tight box, and often just beyond it.
    slack = 2 + 0.03 * box_sizes(boxes).max(axis=1, keepdims=True)
    index = shapely.STRtree(shapely.box(*(boxes + slack * [-1, -1, 1, 1]).T))
    uses = Counter((point.group, point.kind) for point in points)
    sole = {(p.group, p.kind): p for p in points if p.group and uses[p.group, p.kind] == 1}
    for point in sorted(loose, key=lambda p: (p.kind, p.x, p.y)):
        head = sole.get((point.group or "", point.kind - _HEAD_TO_TAIL))
        if head and len(owners[head]) == 1:
            owners[point] = owners[head]
            continue
        owners[point] = [
            number
            for number in sorted(index.query(shapely.Point(point.x, point.y)).tolist())
            if (number, point.kind) not in tied
            and (point.group is None or groups[number] in (point.group, None))
        ]
    return owners
