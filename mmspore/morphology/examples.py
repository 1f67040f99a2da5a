"""How a few example bodies are shown to the germling network."""

import cv2
import numpy as np

from .maps import GIRTH

SIDE = 24  # px of an example's picture
# An example's numbers: log girth and log slenderness, whether those are given, and whether a
# picture is.
NUMBERS = 4
_ROOM = 1.3  # a picture's side over the box's longer one


def body_shape(image: np.ndarray, box: np.ndarray, outline: np.ndarray | None) -> np.ndarray:
    """Girth in px, and length over width. A box does not tell these of a body that lies aslant."""
    if outline is not None and len(outline) > 2:
        moments = cv2.moments(outline.astype(np.float32))
        if moments["m00"] > 1:
            spread = np.array(
                [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
            )
            return _ellipse(16 * spread / moments["m00"])
    width, height = np.maximum(box[2:] - box[:2], 1)
    slant = _slant(picture(image, box, 1, square=False)) * width * height
    return _ellipse(np.array([[width**2, slant], [slant, height**2]]))


def picture(
    image: np.ndarray, box: np.ndarray, room: float = _ROOM, square: bool = True
) -> np.ndarray:
    """(SIDE, SIDE, 3) of what is in and round the box."""
    sides = np.maximum(room * (box[2:] - box[:2]), 2)
    width, height = np.round([sides.max()] * 2 if square else sides).astype(int).tolist()
    patch = cv2.getRectSubPix(image, (width, height), ((box[:2] + box[2:]) / 2 - 0.5).tolist())
    return cv2.resize(patch, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def numbers(shapes: np.ndarray, pictured: bool) -> np.ndarray:
    """(K, NUMBERS) for (K, 2) shapes, whose girths are those at the network's input."""
    told = np.ones((len(shapes), 2)) * (1, pictured)
    return np.hstack([np.log(shapes / (GIRTH, 2)), told]).astype(np.float32)


def _ellipse(squared_axes: np.ndarray) -> np.ndarray:
    width, length = np.sqrt(np.linalg.eigvalsh(squared_axes).clip(1))
    return np.array([np.sqrt(length * width), length / width])


def _slant(patch: np.ndarray) -> float:
    """The correlation of x with y in a patch, by how its edges lie: ±1 for a diagonal needle."""
    down, across = np.gradient(cv2.GaussianBlur(patch.astype(np.float32).mean(axis=2), (0, 0), 0.7))
    slant = -2 * (across * down).sum() / ((across**2 + down**2).sum() + 1e-9)
    return float(np.clip(slant, -0.94, 0.94))
