"""Running the germling network over an image of any size, and reading its maps."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np

from mmspore.morphology import maps
from mmspore.morphology.bodies import OUTLINE_POINTS, Bodies, bodies_at, find_bodies
from mmspore.morphology.peaks import as_xy
from mmspore.morphology.trees import grow_trees
from mmspore.records import Objects, Tubes
from mmspore.records.geometry import box_centres, box_iou, box_sizes, enclosing_box

from .runtime import Runtime
from .tiles import plan_spans, round_up

_FAINTEST_BODY = 0.03  # lower peaks are the noise of the map
_OVERLAP = 128  # px of the network's input: a tile's maps are good half this far from its side
_SAME_BODY = 0.3  # IoU of a known box with one that the network found


@dataclass(frozen=True, eq=False)
class MapView:
    """The network's maps of one whole image."""

    fine: np.ndarray
    coarse: np.ndarray
    size: tuple[int, int]  # of the network's input, without padding
    zoom: np.ndarray  # (2,) along x and y

    @classmethod
    def of(
        cls, runtime: Runtime, image: np.ndarray, zoom: float, inputs: dict[str, np.ndarray]
    ) -> Self:
        flat, spec = maps.flatten(maps.resized(image, zoom)), runtime.spec
        size = flat.shape[1], flat.shape[0]
        width, height = (round_up(side, spec.size_divisor) for side in size)
        flat = cv2.copyMakeBorder(
            flat, 0, height - size[1], 0, width - size[0], cv2.BORDER_CONSTANT, value=(128,) * 3
        )
        strides = dict(fine=maps.FINE_STRIDE, coarse=maps.COARSE_STRIDE)
        spans = (
            plan_spans(side, largest, _OVERLAP, spec.size_divisor)
            for side, largest in zip((height, width), spec.input_size, strict=True)
        )
        whole: dict[str, np.ndarray] = {}
        # A tile covers the doubtful far sides of those before it, and leaves out its near ones.
        for rows, columns in product(*spans):
            tile = flat[None, rows.start : rows.stop, columns.start : columns.stop]
            outputs = runtime(np.ascontiguousarray(tile), **inputs)
            for name, stride in strides.items():
                part = outputs[name][0]
                if tile.shape[1:] == flat.shape:
                    whole[name] = part
                    continue
                if name not in whole:
                    whole[name] = np.empty(
                        (len(part), height // stride, width // stride), np.float32
                    )
                top, left = (_OVERLAP // 2 // stride * bool(s.start) for s in (rows, columns))
                down = slice(rows.start // stride + top, rows.stop // stride)
                across = slice(columns.start // stride + left, columns.stop // stride)
                whole[name][:, down, across] = part[:, top:, left:]
        return cls(whole["fine"], whole["coarse"], size, np.divide(size, image.shape[1::-1]))

    def bodies(self, least_score: float) -> Bodies:
        """Those whose middle is in the image."""
        bodies = find_bodies(self.fine, self.coarse, max(least_score, _FAINTEST_BODY))
        centres = as_xy(bodies.outlines.mean(axis=1))
        return bodies[np.flatnonzero(((centres >= 0) & (centres <= self.size)).all(axis=1))]

    def tubes(self, bodies: Bodies, marked: np.ndarray | None = None) -> Tubes:
        trees = grow_trees(self.fine, self.coarse, bodies, self.size, marked)
        return Tubes.pack(trees).moved(lambda points: points.clip(0, self.size) / self.zoom)


def outlines_of(objects: Objects, view: MapView) -> np.ndarray:
    """Each object's own outline, or else the one that the network sees in its box."""
    turn = np.exp(2j * np.pi * np.arange(OUTLINE_POINTS) / OUTLINE_POINTS)
    centres = box_centres(objects.boxes) @ np.array([1, 1j])
    halves = box_sizes(objects.boxes) / 2
    outlines = centres[:, None] + halves[:, :1] * turn.real + 1j * halves[:, 1:] * turn.imag
    found = view.bodies(0.1)
    boxes = enclosing_box(as_xy(found.outlines))
    guessed = bodies_at(view.coarse, centres, np.ones(len(objects))).outlines
    for index, box in enumerate(objects.boxes):
        if objects.contours is not None and len(ring := objects.contours[index]) > 2:
            ring = maps.resampled(np.vstack([ring, ring[:1]]), OUTLINE_POINTS + 1)[:-1]
            outlines[index] = ring @ np.array([1, 1j])
            continue
        if (
            objects.keypoints is not None
            and np.isfinite(heads := objects.keypoints[index, :2]).all()
        ):
            one, other = heads @ np.array([1, 1j])
            width = min(maps.GIRTH**2 / max(abs(other - one), 1) ** 2, 1)
            outlines[index] = (
                one + other + (other - one) * (turn.real + 1j * width * turn.imag)
            ) / 2
            continue
        # A box that holds the tubes too overlaps its body little, but has all of it inside.
        inside = ((boxes[:, :2] > box[:2] - 3) & (boxes[:, 2:] < box[2:] + 3)).all(axis=1)
        fits = box_iou(box, boxes) + _SAME_BODY * inside * (0.5 + found.germinated)
        if len(fits) and fits.max() > _SAME_BODY:
            outlines[index] = found.outlines[fits.argmax()]
        elif box_iou(box, enclosing_box(as_xy(guessed[index]))) > 2 * _SAME_BODY:
            outlines[index] = guessed[index]
    return outlines
