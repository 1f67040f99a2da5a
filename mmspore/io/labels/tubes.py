"""Which spore each drawn centre line grows from, which way it runs, and where it forks."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmspore.records import class_key, germinated_classes

from .annotations import Shape

TUBE = "tube"
_TUBE_NAMES = {TUBE, "tubes", "germtube", "germtubes", "branch"}
# Pixels by which a hand misses what it aims at.
_SLACK = 3.0
# The shapes that have each group id.
_Members = dict[str | None, list[int]]


class Stroke(NamedTuple):
    group: str | None
    points: np.ndarray
    # Its place in its spore's tree and its parent's, where we wrote the line.
    number: int | None = None
    parent: int | None = None


class _Joint(NamedTuple):
    """One end of a stroke against a body or another stroke. The closest are made first."""

    gap: float
    stroke: int
    backwards: bool
    # Counting the bodies first, then the strokes.
    target: int


def is_tube(label: str) -> bool:
    return class_key(label).rstrip("0123456789") in _TUBE_NAMES


def attach_tubes(shapes: Sequence[Shape], strokes: Sequence[Stroke], faults: list[str]) -> None:
    """Grow each shape's tree outward from its body, taking the nearest stroke each time."""
    members: _Members = defaultdict(list)
    for number, shape in enumerate(shapes):
        if shape.group is not None:
            members[shape.group].append(number)
    joints = defaultdict(list)
    for joint in _joints(shapes, strokes, members):
        joints[joint.target].append(joint)
    # Each attached body and stroke: its spore, and its place in that spore's tree.
    places = {number: (number, -1) for number in range(len(shapes))}
    waiting = sorted(joint for body in places for joint in joints[body])
    while waiting:
        joint = heapq.heappop(waiting)
        stroke, own = strokes[joint.stroke], len(shapes) + joint.stroke
        owner, parent = places[joint.target]
        if own in places or owner not in members.get(stroke.group, [owner]):
            continue
        tree = shapes[owner].tubes
        places[own] = owner, len(tree)
        tree.append((stroke.points[::-1] if joint.backwards else stroke.points, parent))
        for onward in joints[own]:
            heapq.heappush(waiting, onward)
    faults += [
        "the tube at ({:.0f}, {:.0f}) touches no spore; dropped. ".format(*stroke.points[0])
        + "Give it the group id of its spore."
        for number, stroke in enumerate(strokes, start=len(shapes))
        if number not in places
    ]


def _joints(shapes: Sequence[Shape], strokes: Sequence[Stroke], members: _Members) -> list[_Joint]:
    """As recorded, where the spore and the parent are still there; else by what lies near."""
    lines: dict[tuple[str | None, int | None], list[int]] = defaultdict(list)
    for index, stroke in enumerate(strokes, start=len(shapes)):
        if stroke.number is not None:
            lines[stroke.group, stroke.number].append(index)
    joints, drawn = [], []
    for index, stroke in enumerate(strokes):
        bodies = members.get(stroke.group, [])
        above = bodies if stroke.parent == -1 else lines.get((stroke.group, stroke.parent), [])
        if len(bodies) == len(above) == len(lines.get((stroke.group, stroke.number), [])) == 1:
            joints.append(_Joint(-1, index, False, above[0]))
        else:
            drawn.append(index)
    return joints + (_near(shapes, strokes, drawn, members) if drawn and shapes else [])


def _near(
    shapes: Sequence[Shape],
    strokes: Sequence[Stroke],
    drawn: Sequence[int],
    members: _Members,
) -> list[_Joint]:
    import shapely

    targets = [
        shapely.box(*s.box) if s.contour is None else shapely.Polygon(s.contour) for s in shapes
    ] + [shapely.LineString(stroke.points) for stroke in strokes]
    boxes = np.array([shape.box for shape in shapes])
    reach = max(np.median(boxes[:, 2:] - boxes[:, :2]) / 2, _SLACK)
    # A box may hold the whole germling, so a line that is touched goes before it. A tip may
    # touch a neighbour, so a spore that is called ungerminated comes last.
    handicaps = [
        _SLACK * (s.contour is None) + reach * (germinated_classes([s.label]) == ()) for s in shapes
    ] + [1.0] * len(strokes)
    index, joints = shapely.STRtree(targets), []
    for number in drawn:
        stroke = strokes[number]
        for backwards, end in enumerate(shapely.points(stroke.points[[0, -1]])):
            near = index.query(end, "dwithin", reach).tolist()
            for target in {*near, *members.get(stroke.group, ())}:
                gap = end.distance(targets[target]) + handicaps[target] + backwards * _SLACK / 2
                joints.append(_Joint(gap, number, bool(backwards), target))
    return joints
