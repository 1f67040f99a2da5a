"""What training labels tell about the size of spores and the reach of their tubes."""

from collections.abc import Sequence

import numpy as np

from mmspore.inference.views import margins_needed
from mmspore.records import Field, Objects
from mmspore.records.geometry import body_lengths, box_sizes


def has_tubes(field: Field, germinated: Sequence[str] | None) -> np.ndarray:
    """(N,) mask of the germinated spores; none where the classes do not tell."""
    return np.isin(field.classes, germinated or [])[field.objects.labels]


def keypoint_spores(field: Field, germinated: Sequence[str] | None) -> Objects:
    """What a keypoint model learns from and is scored on: germinated spores with four points."""
    objects = field.objects
    if objects.keypoints is None:
        return objects[:0]
    complete = np.isfinite(objects.keypoints).all(axis=(1, 2))
    complete &= np.isfinite(body_lengths(objects.keypoints))
    return objects[complete if germinated is None else complete & has_tubes(field, germinated)]


def body_diameter(fields: Sequence[Field], germinated: Sequence[str] | None) -> float:
    """The median body length in px, from the best evidence that tubes cannot have stretched."""
    objects = Objects.concatenate([field.objects for field in fields])
    if objects.keypoints is not None and np.isfinite(body_lengths(objects.keypoints)).any():
        return float(np.nanmedian(body_lengths(objects.keypoints)))
    sides = box_sizes(objects.boxes).max(axis=1)
    bare = ~np.concatenate([has_tubes(field, germinated) for field in fields])
    return float(np.median(sides[bare] if bare.any() else sides))


def longest_side(fields: Sequence[Field]) -> float:
    return max(float(box_sizes(field.objects.boxes).max(initial=0)) for field in fields)


def crop_margin(fields: Sequence[Field], germinated: Sequence[str] | None, least: float) -> float:
    """A margin at which crops hold every point, with room for a detector's looser boxes."""
    needed = [least]
    for field in fields:
        spores = keypoint_spores(field, germinated)
        if spores.keypoints is not None:
            # The edge shortens a box, but not the tube at its other end.
            low, high = spores.boxes[:, :2], spores.boxes[:, 2:]
            whole = ((low > 1) & (high < [field.width - 1, field.height - 1])).all(axis=1)
            needed += list(1.05 * margins_needed(spores.boxes, spores.keypoints)[whole])
    return round(float(max(needed)), 2)
