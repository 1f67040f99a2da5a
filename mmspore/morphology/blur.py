"""How wide the edges of a field's spores are, whatever their contrast and number."""

import math

import cv2
import numpy as np

from mmspore.records.geometry import box_centres, box_sizes

_SAMPLE, _BLOBS = 25, 9  # spores, or else blobs
# Each is resampled to _BODY px in a square of _SIDE, and its slopes are taken at two blurs.
_BODY, _SIDE, _RIM = 32, 40, 4
_FINE, _COARSE = 0.6, 1.6
_DIFFERENCING = 1 / 3  # the variance that a central difference adds
_FAINTEST = 3  # grey levels of a blob that is worth judging


def measure_blur(image: np.ndarray, boxes: np.ndarray, diameter: float | None) -> dict[str, float]:
    """`blur_px`, the σ of the Gaussian that would turn a sharp step into the spores' edges, and
    `blur`, that as a percentage of their size. Neither is given if there is nothing to judge.

    Blur can hide every spore from the model. The boldest blobs of `diameter` then stand in.
    """
    if len(boxes):
        # Below the median, since some boxes hold tubes.
        size = float(np.sort(box_sizes(boxes).max(axis=1))[int(0.4 * len(boxes))])
        picked = np.linspace(0, len(boxes) - 1, min(_SAMPLE, len(boxes))).astype(int)
        centres = box_centres(boxes[picked])
    elif diameter:
        size, centres = diameter, _boldest_blobs(image, diameter)
    else:
        return {}
    side = int(np.clip(round(size * _SIDE / _BODY), 1, min(image.shape[:2])))
    corners = (centres - side / 2).clip(0, np.subtract(image.shape[1::-1], side)).astype(int)
    squares = [_resampled(image[y : y + side, x : x + side]) for x, y in corners]
    if not squares or math.isnan(width := _edge_width(np.vstack(squares))):
        return {}
    return {"blur": round(100 * width / _BODY, 2), "blur_px": round(width * side / _SIDE, 2)}


def _resampled(square: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if len(square) > _SIDE else cv2.INTER_CUBIC
    return cv2.resize(cv2.cvtColor(square, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), None, 0, 0, method)


def _edge_width(squares: np.ndarray) -> float:
    """A step blurred by σ has the slope 1 / σ, so more blur flattens a sharp edge most."""

    def slopes(sigma: float) -> np.ndarray:
        smooth = cv2.GaussianBlur(squares.astype(np.float32), (0, 0), sigma)
        both = np.stack([cv2.Sobel(smooth, -1, x, 1 - x, ksize=1) for x in (0, 1)])
        return both.reshape(2, -1, _SIDE, _SIDE)[..., _RIM:-_RIM, _RIM:-_RIM]

    fine, coarse = slopes(_FINE), slopes(_COARSE)
    # Projecting on the coarse slopes leaves out the noise; weighting by them finds the edges.
    weights = (coarse**2).sum(axis=0)
    matched = ((fine * coarse).sum(axis=0) * weights).sum(axis=(1, 2))
    has_edges = weights.max(axis=(1, 2)) > 0.1
    if not has_edges.any():
        return math.nan
    ratios = matched[has_edges] / (weights[has_edges] ** 2).sum(axis=(1, 2))
    # For a step, this weighted ratio r and the ratio q of the two variances obey r² = 4q / (3 + q).
    squared = float(np.clip(np.median(ratios), 1.01, 1.9)) ** 2
    q = 3 * squared / (4 - squared)
    variance = (_COARSE**2 - q * _FINE**2) / (q - 1) - _DIFFERENCING
    return math.sqrt(max(variance, 0))


def _boldest_blobs(image: np.ndarray, diameter: float) -> np.ndarray:
    """(K, 2) centres of what stands out most from its surroundings."""
    step = max(1, round(diameter / 16))
    small = image[::step, ::step, 1].astype(np.float32)
    contrast = abs(cv2.blur(small, (5, 5)) - cv2.blur(small, (21, 21)))
    is_peak = (contrast == cv2.dilate(contrast, np.ones((17, 17)))) & (contrast > _FAINTEST)
    rows, columns = np.nonzero(is_peak)
    boldest = np.argsort(-contrast[rows, columns])[:_BLOBS]
    return (np.column_stack([columns, rows])[boldest] + 0.5) * step
