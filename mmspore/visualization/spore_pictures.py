"""How spores are drawn: in overlays, and one by one where the call is doubtful."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mmspore.assay.spores import Spores
from mmspore.records import Field
from mmspore.records.geometry import box_centres, box_sizes, enclosing_box

from .overlays import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    YELLOW,
    Colour,
    Layer,
    box_outlines,
    draw_overlay,
    resize,
)


def spore_legend(has_rate: bool, has_points: bool) -> dict[str, Colour]:
    legend = {"germinated": ORANGE, "not germinated": BLUE} if has_rate else {"spore": BLUE}
    if has_points:
        legend |= {
            "not counted": GREY,
            "body axis": YELLOW,
            "straight tube": PINK,
            "traced tube": GREEN,
        }
    return legend


def spore_layers(field: Field, spores: Spores) -> list[Layer]:
    objects = field.objects
    outlines = list(box_outlines(objects.boxes))
    if objects.contours is not None:
        outlines = [
            own if len(own) else box for own, box in zip(objects.contours, outlines, strict=True)
        ]
    called = spores.germinated == 1
    kinds = {GREY: ~spores.counted, BLUE: spores.counted & ~called, ORANGE: spores.counted & called}
    layers = [
        Layer(colour, [outlines[row] for row in np.flatnonzero(own)], True, objects.numbers[own])
        for colour, own in kinds.items()
    ]
    if (points := objects.keypoints) is not None:
        tubes = np.concatenate([points[:, [0, 2]], points[:, [1, 3]]])
        grown = (tubes[:, 0] != tubes[:, 1]).any(axis=1)
        layers += [Layer(YELLOW, points[:, :2]), Layer(PINK, tubes[grown], tips=True)]
    if objects.tubes is not None:
        layers.append(Layer(GREEN, list(objects.tubes[called | ~spores.counted].lines)))
    return layers


@dataclass(frozen=True, eq=False)
class DoubtfulSpore:
    image: str
    number: int
    call: str
    reason: str
    # Lower is more doubtful.
    margin: float
    colour: Colour
    box: np.ndarray
    # A box round the spore and its tubes.
    extent: np.ndarray


def most_doubtful(
    measured: Iterable[tuple[Field, Spores]], threshold: float, count: int = 24
) -> list[DoubtfulSpore]:
    """The counted spores nearest to another class or to being missed, and those without points."""
    candidates = (
        spore for field, spores in measured for spore in _doubtful(field, spores, threshold, count)
    )
    return heapq.nsmallest(count, candidates, key=lambda spore: spore.margin)


def _doubtful(field: Field, spores: Spores, threshold: float, count: int) -> list[DoubtfulSpore]:
    objects = field.objects
    margins = np.full((3, len(objects)), np.inf)
    margins[0, spores.flags["missing_points"]] = 0
    if objects.class_scores is not None:
        ranked = np.sort(np.pad(objects.class_scores, ((0, 0), (1, 0))), axis=1)
        best, second = ranked[:, -1], ranked[:, -2]
        margins[1:] = best - second, best - threshold
    least = np.where(spores.counted, margins.min(axis=0), np.inf)
    found = []
    for row in np.argsort(least)[: min(count, np.isfinite(least).sum())]:
        reason = "points are missing"
        if kind := margins[:, row].argmin():
            rival = f"other {second[row]:.2f}" if kind == 1 else f"needs {threshold:.2f}"
            reason = f"score {best[row]:.2f}, {rival}"
        box = objects.boxes[row]
        points = spores.points[row]
        extent = enclosing_box(np.vstack([box.reshape(2, 2), points[np.isfinite(points[:, 0])]]))
        call = {1.0: "Germinated", 0.0: "Not germinated"}.get(spores.germinated[row], "Spore")
        colour = ORANGE if spores.germinated[row] == 1 else BLUE
        spore = field.name, int(objects.numbers[row])
        found.append(DoubtfulSpore(*spore, call, reason, least[row], colour, box.copy(), extent))
    return found


def close_up(image: np.ndarray, spore: DoubtfulSpore, side: int) -> np.ndarray:
    """A square of `side` pixels round the spore, with room for a tube that its box leaves out."""
    reach = max(box_sizes(spore.extent).max() * 0.65, box_sizes(spore.box).max() * 1.3)
    size = int(min(max(2 * reach, 16), *image.shape[:2]))
    corner = (box_centres(spore.extent) - size / 2).clip(0, np.subtract(image.shape[1::-1], size))
    x, y = corner.astype(int)
    crop = resize(image[y : y + size, x : x + size], side)
    box = (spore.box[None] - [x, y, x, y]) * side / size
    return draw_overlay(crop, [Layer(spore.colour, box_outlines(box), closed=True)], box)
