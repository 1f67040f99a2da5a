"""Checking what a label file says against its image, which turns it into records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import count

import numpy as np

from mmspore.errors import UserError
from mmspore.records import KEYPOINT_NAMES, Lines, Objects, Tubes, class_key, germinated_classes
from mmspore.records.classes import kind_of
from mmspore.records.geometry import box_sizes, clip_boxes, overlapping_pairs

from .annotations import Annotation, Shape, no_points

# Rounding in label files puts boxes this far past the edge, in pixels, and that is no fault.
_EDGE_TOLERANCE = 0.5
# Labelme puts a copy 2 pixels from its original.
_COPY_SHIFT = 2.5


def shared_classes(annotations: Sequence[Annotation]) -> tuple[str, ...]:
    """Listed classes in their order, then the others by name, each in its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    used = Counter(shape.label for each in annotations for shape in each.shapes)
    for name, uses in sorted(used.items()):
        spellings[class_key(name)][name] = uses
    names: dict[str, str] = {}
    for each in annotations:
        for name in each.classes:
            names.setdefault(class_key(name), name)
    for key in sorted(spellings, key=lambda key: (len(key) * key.isdigit(), key)):
        names.setdefault(key, spellings[key].most_common(1)[0][0])
    return tuple(names.values())


def shared_parts(annotations: Sequence[Annotation]) -> set[str]:
    """Those of keypoints, contours and tubes that any of the set has."""
    shapes = [shape for each in annotations for shape in each.shapes]
    present = {
        "keypoints": any(shape.has_points for shape in shapes),
        "contours": any(shape.contour is not None for shape in shapes),
        "tubes": any(s.tubes for s in shapes) or any("tubes" in a.parts for a in annotations),
    }
    return {part for part, found in present.items() if found}


def checked_objects(
    annotation: Annotation,
    size: tuple[int, int],
    classes: tuple[str, ...],
    parts: Collection[str],
) -> tuple[Objects, list[str]]:
    """The objects in pixels, clipped to an image of `size`, and the faults that were found."""
    faults: list[str] = []
    shapes, scale = annotation.shapes, _scale(annotation, size, faults)
    index = {class_key(name): number for number, name in enumerate(classes)}
    numbers = {label: index[class_key(label)] for label in {shape.label for shape in shapes}}
    drawn = np.array([shape.box for shape in shapes]).reshape(-1, 4) * np.tile(scale, 2)
    keypoints = contours = tubes = None
    if "keypoints" in parts:
        points = [no_points() if s.keypoints is None else s.keypoints for s in shapes]
        keypoints = np.reshape(points, (-1, len(KEYPOINT_NAMES), 2)) * scale
    if "contours" in parts:
        contours = Lines.pack(
            [None if s.contour is None else (s.contour * scale).clip(0, size) for s in shapes]
        )
    if "tubes" in parts:
        tubes = Tubes.pack([shape.tubes for shape in shapes]).moved(lambda points: points * scale)
    labels = np.array([numbers[shape.label] for shape in shapes])
    own = {
        "ids": _ids(shapes),
        "by_person": np.array([shape.by_person for shape in shapes], bool),
        "tracks": np.array([shape.track for shape in shapes], np.int64),
    }
    own = {name: part for name, part in own.items() if name in annotation.parts}
    objects = Objects(clip_boxes(drawn, *size), labels, None, keypoints, contours, tubes, **own)

    def report(selected: np.ndarray, problem: str) -> None:
        if selected.any():
            first, more = selected.argmax(), selected.sum() - 1
            faults.append(f"{shapes[first]}{f' and {more} more' if more else ''}: {problem}")

    kept = box_sizes(objects.boxes).min(axis=1) > 0
    report(~kept, "the box has no area in the image; dropped")
    past_edge = np.abs(drawn - objects.boxes).max(axis=1) > _EDGE_TOLERANCE
    report(kept & past_edge, "the box runs past the image's edge; clipped")
    repeated = np.zeros(len(objects), bool)
    for first, second in _twins(objects, exactly=annotation.origin != "labelled"):
        meanings = {kind_of(shapes[n].label) or objects.labels[n] for n in (first, second)}
        if len(meanings) > 1 and annotation.origin == "labelled":
            raise UserError(
                f"{annotation.source}: {shapes[first]} in {annotation.image.name} is also marked "
                f"as {shapes[second].label!r}. Delete one of the two."
            )
        # Of a bare copy and a measured spore, the spore stays.
        is_bare = not (shapes[first].has_points or shapes[first].tubes)
        has_more = shapes[second].has_points or shapes[second].tubes
        repeated[first if is_bare and has_more else second] |= len(meanings) == 1
    report(kept & repeated, "the same box is there twice; counted once")
    kept &= ~repeated
    if keypoints is not None and annotation.origin == "labelled":
        missing = np.isnan(keypoints).any(axis=2)
        tubed = np.array([bool(germinated_classes([name])) for name in classes])[objects.labels]
        # A Tail shows that a spore has germinated, whatever its class is called.
        tubed |= ~missing[:, 2:].all(axis=1)
        tubed &= np.array([not shape.tubes for shape in shapes], bool)
        report(kept & tubed & missing.any(axis=1), "points are missing, so the degree is blank")
        no_body = (keypoints[:, 0] == keypoints[:, 1]).all(axis=1)
        report(kept & no_body, "both Heads lie on one spot, so the degree is blank")
    return objects[kept], faults


def _ids(shapes: Sequence[Shape]) -> np.ndarray:
    """The group ids. A shape that was added or copied by hand gets the next free number."""
    given = [int(s.group) if s.group and s.group.isdecimal() else 0 for s in shapes]
    free, ids = count(max(given, default=0) + 1), dict[int, None]()
    for number in given:
        ids[number if number and number not in ids else next(free)] = None
    return np.array(list(ids), np.int64)


def _scale(annotation: Annotation, size: tuple[int, int], faults: list[str]) -> np.ndarray:
    """(2,) from the file's coordinates to the image's pixels."""
    if annotation.relative:
        return np.array(size)
    if not annotation.shapes or annotation.size in (None, size):
        return np.ones(2)
    recorded = np.array(annotation.size)
    sizes = "records a size of {}×{}, but the image is {}×{}".format(*recorded, *size)
    reach = np.max([shape.box[2:] for shape in annotation.shapes], axis=0)
    if (reach > 1.1 * recorded).any() and (reach <= np.add(size, 2)).all():
        faults.append(f"{sizes}; its shapes fit only the image, so they are taken as they are")
        return np.ones(2)
    scale = size / recorded
    if abs(scale[0] / scale[1] - 1) > 0.01:
        raise UserError(
            f"{annotation.source}: {sizes}, so {annotation.image.name} has been cropped, turned "
            "or stretched since. Use the picture that was labelled."
        )
    faults.append(f"{sizes}; its shapes are scaled to fit")
    return scale


def _twins(objects: Objects, exactly: bool) -> list[tuple[int, int]]:
    """Pairs that are one object twice. Spores that cross share a box, but not their shapes."""
    first, second, _ = overlapping_pairs(objects.boxes, objects.boxes, 0.5)
    sizes = box_sizes(objects.boxes).min(axis=1)
    reach = (0.15 * sizes).clip(max=_COPY_SHIFT) * (not exactly)
    close = abs(objects.boxes[first] - objects.boxes[second]).max(axis=1) <= reach[first]
    pairs = []
    for a, b in np.column_stack([first, second])[close & (first < second)].tolist():
        gaps = [] if objects.keypoints is None else [objects.keypoints[a] - objects.keypoints[b]]
        if (outlines := objects.contours) and outlines.sizes[[a, b]].all():
            same = len(outlines[a]) == len(outlines[b])
            gaps.append(outlines[a] - outlines[b] if same else np.array(np.inf))
        if not any((abs(gap) > reach[a]).any() for gap in gaps):
            pairs.append((a, b))
    return pairs
