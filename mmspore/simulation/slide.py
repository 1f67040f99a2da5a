"""What lies on the slide, before any light falls on it."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from .lines import Size

# The level of one object in a layer, which leaves headroom for objects that overlap.
FULL = 170
Ink = tuple[float, float, float]  # shares of FULL in the layers: cytoplasm, wall, dirt
_SHIFT = 4  # OpenCV takes coordinates as integers with this many fractional bits


def cytoplasm(level: float) -> Ink:
    return level, 0, 0


def wall(level: float) -> Ink:
    return 0, level, 0


def dirt(level: float) -> Ink:
    return 0, 0, level


class Pen:
    """Draws on `pixels` in image coordinates; `origin` is the outer corner of its first pixel."""

    def __init__(self, pixels: np.ndarray, origin: np.ndarray, zoom: int) -> None:
        self.pixels, self.origin, self.zoom = pixels, origin, zoom

    def fill(self, outline: np.ndarray, ink: Ink) -> None:
        cv2.fillPoly(self.pixels, [self._fixed(outline)], self._colour(ink), cv2.LINE_AA, _SHIFT)

    def stroke(self, lines: np.ndarray, ink: Ink, width: float, closed: bool = False) -> None:
        """Draw one (P, 2) line, or (N, P, 2) of them."""
        fixed = self._fixed(lines).reshape(-1, *lines.shape[-2:])
        # Anti-aliasing adds to the thickness.
        thickness = max(round(width * self.zoom - 0.7), 1)
        cv2.polylines(self.pixels, fixed, closed, self._colour(ink), thickness, cv2.LINE_AA, _SHIFT)

    def discs(self, centres: np.ndarray, radii: np.ndarray, ink: Ink) -> None:
        sizes = (radii * self.zoom * 2**_SHIFT).astype(int)
        for centre, radius in zip(self._fixed(centres).tolist(), sizes.tolist(), strict=True):
            cv2.circle(self.pixels, centre, radius, self._colour(ink), -1, cv2.LINE_AA, _SHIFT)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        # OpenCV puts pixel centres on whole numbers; records put them on halves.
        return np.rint(((points - self.origin) * self.zoom - 0.5) * 2**_SHIFT).astype(np.int32)

    def _colour(self, ink: Ink) -> list[float]:
        return [level * FULL for level in ink]


class Slide:
    """Layers of cytoplasm, wall and dirt, which the optics turn into colours."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.layers = np.zeros((size[1], size[0], 3), np.uint8)

    @contextmanager
    def patch(self, points: np.ndarray, margin: float, defocus: float = 0) -> Iterator[Pen]:
        """Draw one object that stays within `margin` of `points`. Objects are translucent."""
        margin += 3 * defocus + 2
        low = np.floor(points.min(axis=0) - margin).clip(0, np.subtract(self.size, 1)).astype(int)
        high = np.ceil(points.max(axis=0) + margin).clip(low + 1, self.size).astype(int)
        width, height = (high - low).tolist()
        zoom = 2 if width * height < 400**2 else 1
        pen = Pen(np.zeros((height * zoom, width * zoom, 3), np.uint8), low, zoom)
        yield pen
        drawn = cv2.resize(pen.pixels, (width, height), interpolation=cv2.INTER_AREA)
        if defocus:
            drawn = cv2.GaussianBlur(drawn, (0, 0), defocus)
        region = self.layers[low[1] : high[1], low[0] : high[0]]
        region[:] = cv2.add(region, drawn)
