"""Pictures for the page, without marks: it draws those itself."""

import cv2
import numpy as np

from mmspore.records.geometry import box_centres, box_sizes

# A spore is scored within this many times its box, which leaves room for its tube.
_SURROUNDINGS, _SIDE = 7, 720


def as_jpeg(image: np.ndarray) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 92]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def surroundings(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A square with the box at its very centre, even at the image's edge."""
    scale = _SIDE / (_SURROUNDINGS * box_sizes(box).max())
    # OpenCV's whole coordinates are pixel centres.
    x, y = _SIDE / 2 - scale * (box_centres(box) - 0.5)
    move = np.array([[scale, 0, x], [0, scale, y]])
    return cv2.warpAffine(image, move, (_SIDE, _SIDE), None, cv2.INTER_CUBIC, borderValue=(24,) * 3)
