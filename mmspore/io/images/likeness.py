"""Whether two files hold one picture, whatever their formats, sizes and exposures."""

from collections.abc import Iterator

import cv2
import numpy as np

_SKETCH_SIDE = 24
_SKETCHED_FROM = 400  # px a side, at least: every pixel of a large image would cost 10 ms.
_FAINTEST = 0.2  # grey levels
_LEAST_LIKENESS = 0.9
_COMPARED_SIDE = 800
# Of the picture's contrast. JPEG's errors stay below it, and one spore or one tube does not.
_MOST_DIFFERENCE = 0.15
_BLOCK = 512


def sketch(image: np.ndarray) -> np.ndarray:
    """The picture's layout without its lighting, as a few hundred int8. All 0 if it is blank."""
    step = max(1, min(image.shape[:2]) // _SKETCHED_FROM)
    grey = image[::step, ::step, 1].astype(np.float32)
    small = cv2.resize(grey, (_SKETCH_SIDE + 2,) * 2, interpolation=cv2.INTER_AREA)
    detail = (small - cv2.blur(small, (3, 3)))[1:-1, 1:-1].ravel()
    peak = abs(detail).max()
    return (detail * (127 / peak if peak > _FAINTEST else 0)).round().astype(np.int8)


def likely_copies(sketches: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each of (N, S) sketches that is much like an earlier one, and the likest of those."""
    units = sketches.astype(np.float32)
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(min=1)
    for start in range(0, len(units), _BLOCK):
        likeness = np.tril(units[start : start + _BLOCK] @ units[: start + _BLOCK].T, start - 1)
        for row in np.flatnonzero(likeness.max(axis=1) > _LEAST_LIKENESS):
            yield start + int(row), int(likeness[row].argmax())


def is_same_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """Fields on one background, or one field whose tubes have grown, are not."""
    height, width = min(first.shape[:2], second.shape[:2])
    shrink = min(1, _COMPARED_SIDE / max(height, width))
    size = max(1, round(width * shrink)), max(1, round(height * shrink))
    details = []
    for image in (first, second):
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, None, 0, 0, cv2.INTER_AREA)
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.5)
        details.append(smooth - cv2.blur(smooth, (25, 25)))
    one, other = details
    other *= (one * other).sum() / max((other**2).sum(), 1e-9)
    return bool(abs(one - other).max() <= _MOST_DIFFERENCE * np.ptp(one))
