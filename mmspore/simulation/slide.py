"""What lies on the slide, before any light falls on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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

    def erase(self, outline: np.ndarray) -> None:
        cv2.fillPoly(self.pixels, [self._fixed(outline)], (0, 0, 0, 0), cv2.LINE_AA, _SHIFT)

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
        """A fourth channel, where there is one, records what has been drawn on."""
        return [*(level * FULL for level in ink), 255]


@dataclass(frozen=True)
class Bulk:
    """The third dimension of an object, which bends and absorbs the light."""

    radius: float  # px, of its cross-section
    density: float = 1  # its refractive index above the medium's; 1 for a usual cell
    pigment: float = 0  # absorbance through its middle
    # How far out of the plane of focus it lies, from 0 to 1.
    sunk: float = 0
    # Where it is sunk: how much more than usual it blurs, and the absorbance that it seems to have.
    haze: float = 1
    shadow: float = 0
    # It dives instead: in focus at `origin`, and `sunk` beyond the second of two distances.
    dive: tuple[np.ndarray, float, float] | None = None
    # It is faint at `origin`, and has its full contrast at this distance.
    fade_in: tuple[np.ndarray, float] | None = None


class Slide:
    """Layers of cytoplasm, wall and dirt, and their bulk, which the optics turn into colours."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.layers = np.zeros((size[1], size[0], 3), np.uint8)
        # Optical path in px, in the plane of focus and in one below it; then absorbance.
        self.near, self.far, self.pigment = np.zeros((3, size[1], size[0]), np.float32)
        # Centre lines of the hyphae and fibres that belong to no spore.
        self.hyphae: list[np.ndarray] = []

    @contextmanager
    def patch(
        self, points: np.ndarray, margin: float, defocus: float = 0, bulk: Bulk | None = None
    ) -> Iterator[Pen]:
        """Draw one object that stays within `margin` of `points`. Objects are translucent."""
        haze = bulk.haze * (0.5 * bulk.radius**0.8 + 1) if bulk and bulk.sunk else 0
        margin += 3 * max(defocus, haze) + 2
        low = np.floor(points.min(axis=0) - margin).clip(0, np.subtract(self.size, 1)).astype(int)
        high = np.ceil(points.max(axis=0) + margin).clip(low + 1, self.size).astype(int)
        width, height = (high - low).tolist()
        zoom = 2 if width * height < 400**2 else 1
        pen = Pen(np.zeros((height * zoom, width * zoom, 4), np.uint8), low, zoom)
        yield pen
        drawn = cv2.resize(pen.pixels, (width, height), interpolation=cv2.INTER_AREA)
        window = np.s_[low[1] : high[1], low[0] : high[0]]
        if bulk:
            drawn = self._add_bulk(drawn, window, bulk, defocus, haze)
        if defocus:
            drawn = cv2.GaussianBlur(drawn, (0, 0), defocus)
        self.layers[window] = cv2.add(self.layers[window], cv2.cvtColor(drawn, cv2.COLOR_RGBA2RGB))

    def _add_bulk(
        self, drawn: np.ndarray, window: tuple[slice, slice], bulk: Bulk, blur: float, haze: float
    ) -> np.ndarray:
        """Round the drawing off like a sphere or a rod. Returns it hazy where it is sunk."""
        cover = drawn[..., 3] * np.float32(1 / 255)
        side = int(2.4 * bulk.radius + 2) | 1
        depth = cv2.GaussianBlur(cover, (side, side), 0.55 * bulk.radius + 0.4)
        dome = cover * np.sqrt(np.maximum(1.8 * depth - 0.75, 0.03))
        if bulk.fade_in:
            origin, reach = bulk.fade_in
            strength = np.minimum(0.2 + (_distances(window, origin) / reach) ** 2, 1)
            dome *= strength
            drawn = cv2.multiply(drawn, cv2.merge([strength] * 4), dtype=cv2.CV_8U)
        if blur:
            dome = cv2.GaussianBlur(dome, (0, 0), blur)
        if bulk.pigment:
            self.pigment[window] += bulk.pigment * dome
        path = dome * np.float32(2 * bulk.radius * bulk.density)
        if not bulk.sunk:
            self.near[window] += path
            return drawn
        sunk = np.full_like(path, bulk.sunk)
        if bulk.dive:
            origin, start, end = bulk.dive
            sunk *= np.clip((_distances(window, origin) - start) / (end - start), 0, 1)
        self.near[window] += path * (1 - sunk)
        below = cv2.GaussianBlur(dome * sunk, (0, 0), 0.5 * haze)
        self.far[window] += below * np.float32(2 * bulk.radius * bulk.density)
        self.pigment[window] += bulk.shadow * below
        return cv2.blendLinear(drawn, cv2.GaussianBlur(drawn, (0, 0), haze), 1 - sunk, sunk)


def _distances(window: tuple[slice, slice], origin: np.ndarray) -> np.ndarray:
    y, x = (np.arange(s.start, s.stop, dtype=np.float32) for s in window)
    return np.sqrt((x - float(origin[0])) ** 2 + (y[:, None] - float(origin[1])) ** 2)
