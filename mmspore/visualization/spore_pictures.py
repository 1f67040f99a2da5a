"""How spores are drawn: in overlays, and one by one where the call is doubtful."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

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

_NO_POINTS = "points are missing"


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
    box: Sequence[float]
    # A box round the spore and its tubes.
    extent: Sequence[float]


def most_doubtful(
    measured: Iterable[tuple[Field, Spores]],
    threshold: float,
    count: int = 24,
    earlier: Sequence[DoubtfulSpore] = (),
) -> list[DoubtfulSpore]:
    """The counted spores nearest to another class or to being missed, and those without points.

    Label files hold no scores. So `earlier` has those of the run that wrote the files, which
    stay doubtful until someone moves, renames or deletes them.
    """
    candidates = (
        spore
        for field, spores in measured
        for spore in _doubtful(field, spores, threshold, count) + _untouched(field, spores, earlier)
    )
    return heapq.nsmallest(count, candidates, key=lambda spore: spore.margin)


def _untouched(
    field: Field, spores: Spores, earlier: Sequence[DoubtfulSpore]
) -> list[DoubtfulSpore]:
    found = []
    for spore in earlier:
        if spore.reason != _NO_POINTS and f"/{field.name}".endswith(f"/{spore.image}"):
            same = (np.abs(field.objects.boxes - spore.box) < 1).all(axis=1) & spores.counted
            found += [
                replace(spore, image=field.name, number=int(field.objects.numbers[row]))
                for row in np.flatnonzero(same).tolist()
                if _call(spores, row) == spore.call
            ]
    return found


def _call(spores: Spores, row: int) -> str:
    return {1.0: "Germinated", 0.0: "Not germinated"}.get(spores.germinated[row], "Spore")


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
        reason = _NO_POINTS
        if kind := margins[:, row].argmin():
            rival = f"other {second[row]:.2f}" if kind == 1 else f"needs {threshold:.2f}"
            reason = f"score {best[row]:.2f}, {rival}"
        box = objects.boxes[row]
        points = spores.points[row]
        extent = enclosing_box(np.vstack([box.reshape(2, 2), points[np.isfinite(points[:, 0])]]))
        colour = ORANGE if spores.germinated[row] == 1 else BLUE
        spore = field.name, int(objects.numbers[row]), _call(spores, row)
        found.append(
            DoubtfulSpore(*spore, reason, float(least[row]), colour, box.tolist(), extent.tolist())
        )
    return found


def close_ups(image: np.ndarray, spore: DoubtfulSpore, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A square of `side` pixels round the spore and any tube, with its box and without."""
    box, extent = np.array(spore.box), np.array(spore.extent)
    reach = max(box_sizes(extent).max() * 0.65, box_sizes(box).max() * 1.3)
    size = int(min(max(2 * reach, 16), *image.shape[:2]))
    corner = (box_centres(extent) - size / 2).clip(0, np.subtract(image.shape[1::-1], size))
    x, y = corner.astype(int)
    crop = resize(image[y : y + size, x : x + size], side)
    box = (box[None] - [x, y, x, y]) * side / size
    return draw_overlay(crop, [Layer(spore.colour, box_outlines(box), closed=True)], box), crop
