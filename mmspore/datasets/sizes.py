"""What training labels tell about the size of spores and the reach of their tubes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import box_diagonals, clear_of_edges, margins_needed
from mmspore.records import Field, Objects
from mmspore.records.bodies import four_points
from mmspore.records.geometry import body_lengths, box_sizes

TUBE_BOX_RATIO = 1.2
AMPLE_BODIES = 20
OTHER_OBJECTIVE = 1.6


def has_tubes(field: Field, germinated: Sequence[str] | None) -> np.ndarray:
    """(N,) mask of the germinated spores; none where the classes do not tell."""
    return np.isin(field.classes, germinated or [])[field.objects.labels]


def keypoint_spores(field: Field, germinated: Sequence[str] | None) -> Objects:
    """What a keypoint model learns from and is scored on: germinated spores with four points."""
    objects = field.objects
    if objects.keypoints is None and objects.tubes is not None and objects.contours is not None:
        objects = replace(objects, keypoints=four_points(objects))
    if objects.keypoints is None:
        return objects[:0]
    complete = np.isfinite(objects.keypoints).all(axis=(1, 2))
    complete &= np.isfinite(body_lengths(objects.keypoints))
    return objects[complete if germinated is None else complete & has_tubes(field, germinated)]


def boxes_hold_tubes(fields: Sequence[Field], germinated: Sequence[str] | None) -> bool:
    """Whether the boxes of germinated spores are clearly larger than their neighbours'."""
    ratios = []
    for field in fields:
        diagonals, grown = box_diagonals(field.objects.boxes), has_tubes(field, germinated)
        if grown.any() and not grown.all():
            ratios.append(np.median(diagonals[grown]) / np.median(diagonals[~grown]))
    return bool(ratios) and bool(np.median(ratios) > TUBE_BOX_RATIO)


def body_diameters(fields: Sequence[Field], germinated: Sequence[str] | None) -> np.ndarray:
    """(F,) each field's median body length in px, from evidence that tubes cannot have stretched.

    A few bodies are a poor sample, so a sparse field takes the figure of all fields of its size,
    unless its own is so far off that only another objective explains it.
    """
    lengths = [_head_to_head(field) for field in fields]
    if not any(map(len, lengths)):
        skipped = germinated if boxes_hold_tubes(fields, germinated) else None
        lengths = [box_sizes(_body_boxes(field, skipped)).max(axis=1) for field in fields]
    if not any(map(len, lengths)):
        lengths = [box_sizes(field.objects.boxes).max(axis=1) for field in fields]
    by_size: dict[tuple[int, int], list[float]] = defaultdict(list)
    for field, own in zip(fields, lengths, strict=True):
        by_size[field.width, field.height].extend(own)
    overall = np.concatenate(lengths)
    usual = {size: np.median(found or overall) for size, found in by_size.items()}
    diameters = np.array([usual[field.width, field.height] for field in fields])
    for index, own in enumerate(lengths):
        if len(own) >= AMPLE_BODIES or (
            len(own) and abs(np.log(np.median(own) / diameters[index])) > np.log(OTHER_OBJECTIVE)
        ):
            diameters[index] = np.median(own)
    return diameters


def given_or_labelled(
    data: Mapping[str, Any], fields: Sequence[Field], germinated: Sequence[str] | None
) -> np.ndarray:
    """(F,) `body_diameters`, unless a config's `data` states the diameter."""
    if data.get("diameter"):
        return np.full(len(fields), float(data["diameter"]))
    return body_diameters(fields, germinated)


def describe_bodies(
    spec: ModelSpec, fields: Sequence[Field], diameters: np.ndarray, body_size: float
) -> ModelSpec:
    """`spec` with the sizes of `fields`, whose bodies a model sees `body_size` px long."""
    hold_tubes = boxes_hold_tubes(fields, spec.germinated)
    diagonals, longest = [], 0.0
    for field, scale in zip(fields, body_size / diameters, strict=True):
        bodies = _body_boxes(field, spec.germinated if hold_tubes else None)
        diagonals.extend(scale * box_diagonals(bodies))
        longest = max(longest, scale * box_sizes(field.objects.boxes).max(initial=0))
    return replace(
        spec,
        diameter=round(float(np.median(diameters)), 1),
        body_size=body_size,
        body_box=round(float(np.median(diagonals)), 1) if diagonals else None,
        boxes_hold_tubes=hold_tubes,
        longest_box=round(longest),
    )


def class_shares(fields: Sequence[Field]) -> tuple[float, ...]:
    labels = np.concatenate([field.objects.labels for field in fields])
    shares = np.bincount(labels, minlength=len(fields[0].classes)) / len(labels)
    return tuple(shares.round(3).tolist())


def _head_to_head(field: Field) -> np.ndarray:
    if field.objects.keypoints is None:
        return np.empty(0)
    lengths = body_lengths(field.objects.keypoints)
    return lengths[np.isfinite(lengths) & _uncut(field)]


def _body_boxes(field: Field, skipped: Sequence[str] | None) -> np.ndarray:
    return field.objects.boxes[_uncut(field) & ~has_tubes(field, skipped)]


def _uncut(field: Field) -> np.ndarray:
    return clear_of_edges(field.objects.boxes, field.width, field.height)


def crop_margin(fields: Sequence[Field], germinated: Sequence[str] | None, least: float) -> float:
    """A margin at which crops hold their points, with room for a detector's looser boxes.

    One spore in 200 may stick out, as the very longest tubes would coarsen every crop.
    """
    needed = [least]
    for field in fields:
        spores = keypoint_spores(field, germinated)
        if spores.keypoints is not None:
            # The edge shortens a box, but not the tube at its other end.
            whole = clear_of_edges(spores.boxes, field.width, field.height)
            needed += list(1.05 * margins_needed(spores.boxes, spores.keypoints)[whole])
    return round(max(least, float(np.quantile(needed, 0.995, method="higher"))), 2)
