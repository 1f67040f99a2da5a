"""Finding the objects of one image."""

from dataclasses import replace
from itertools import product

import numpy as np

from mmspore.errors import UserError
from mmspore.records import Objects
from mmspore.records.geometry import box_centres, box_sizes, clip_boxes

from .germlings import find_germlings, own_examples
from .merging import merge
from .runtime import Runtime
from .tiles import Span, plan_spans
from .views import input_scale, pad_for_network, resample

MAX_RESAMPLED_PIXELS = 400_000_000
# Ten candidates for each of 3,000 objects in one tile; only an untrained network gives more.
MAX_CANDIDATES = 30_000
# A briefly trained network scores most cells a little above 0, and NMS takes the square of their
# number. Faint candidates only fill a tile up to this many.
FAINT_SCORE, MAX_WITH_FAINT = 0.03, 3000


def detect(
    runtime: Runtime,
    image: np.ndarray,
    min_score: float,
    diameter: float | None = None,
    traced: bool = True,
) -> Objects:
    """Objects that score `min_score` or more, best first, in the image's pixels."""
    spec = runtime.spec
    height, width = image.shape[:2]
    scale = input_scale(spec, width, height, diameter)
    if width * height * scale**2 > MAX_RESAMPLED_PIXELS:
        raise UserError(
            f"bodies of {diameter or spec.diameter:g} px would need a {width}×{height} image "
            f"enlarged {scale:.1f} times. --diameter is a body's length in pixels."
        )
    if spec.task == "germlings":
        return find_germlings(runtime, image, own_examples(spec, diameter), min_score, traced)
    view, factors = resample(image, scale, spec.mode)
    view, origin = pad_for_network(view, spec)
    # A tile must show the whole of each box it owns, and the tube that leaves it.
    overlap = spec.longest_box + 2 * (spec.body_size or 0)
    rows, columns = (
        plan_spans(side, largest if spec.mode == "tiled" else side, overlap, spec.size_divisor)
        for side, largest in zip(view.shape[:2], spec.input_size, strict=True)
    )
    tiles = [_candidates(runtime, view, *spans, min_score) for spans in product(rows, columns)]
    boxes, class_scores = (np.concatenate(parts) for parts in zip(*tiles, strict=True))
    found = merge(boxes, class_scores, spec.nms_iou, spec.nested)
    found = replace(found, boxes=clip_boxes((found.boxes - origin) / factors, width, height))
    return found[box_sizes(found.boxes).min(axis=1) > 0]


def _candidates(
    runtime: Runtime, view: np.ndarray, row: Span, column: Span, min_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes that one tile owns, in the view's pixels, and their class scores."""
    tile = view[None, row.start : row.stop, column.start : column.stop]
    outputs = runtime(np.ascontiguousarray(tile))
    (boxes,), (class_scores,) = outputs["places"], outputs["scores"]
    # NumPy reduces short rows many times more slowly than it compares whole columns.
    scores = np.ascontiguousarray(class_scores.T).max(axis=0)
    best = np.flatnonzero((scores >= min_score) & (scores > 0))
    most = np.clip(np.count_nonzero(scores >= FAINT_SCORE), MAX_WITH_FAINT, MAX_CANDIDATES)
    best = best[np.argsort(-scores[best], kind="stable")[:most]]
    boxes = boxes[best] + np.tile([column.start, row.start], 2)
    x, y = box_centres(boxes).T
    owned = (column.owns_from < x) & (x < column.owns_to) & (row.owns_from < y) & (y < row.owns_to)
    return boxes[owned], class_scores[best[owned]]
