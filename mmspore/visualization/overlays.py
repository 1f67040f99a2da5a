"""Numbered objects drawn over an image, readable on bright and dark fields alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mmspore.records.geometry import box_sizes

Colour = tuple[int, int, int]

# Light colours that colour-blind readers can tell apart; a shadow shows them on bright fields.
ORANGE: Colour = (255, 166, 0)
BLUE: Colour = (70, 195, 255)
PINK: Colour = (255, 95, 200)
YELLOW: Colour = (250, 240, 80)
GREEN: Colour = (90, 255, 170)
GREY: Colour = (190, 190, 190)
_SHADOW: Colour = (20, 20, 20)
_SHIFT = 3  # OpenCV's fractional bits


@dataclass(frozen=True, eq=False)
class Layer:
    """Lines of one colour."""

    colour: Colour
    # Polylines, each (P, 2) in image pixels. Those with a missing point are left out.
    lines: Sequence[np.ndarray] | np.ndarray
    closed: bool = False
    # One for each line, shown above it.
    numbers: Sequence[int] | np.ndarray = ()
    # A dot on each line's last point.
    tips: bool = False


def box_outlines(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes as (N, 4, 2) corners."""
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def resize(image: np.ndarray, side: int) -> np.ndarray:
    """The image with `side` pixels along its longer side."""
    scale = side / max(image.shape[:2])
    size = [max(1, round(length * scale)) for length in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def contact_sheet(pictures: Sequence[np.ndarray], side: int = 1000) -> np.ndarray:
    """RGB pictures, two to a row, each `side` pixels along its longer side."""
    shrunk = [resize(picture, side) for picture in pictures]
    height, width = np.max([picture.shape[:2] for picture in shrunk], axis=0) + 4
    sheet = np.full((height * ((len(shrunk) + 1) // 2), width * min(len(shrunk), 2), 3), 255, "u1")
    for number, picture in enumerate(shrunk):
        top, left = height * (number // 2), width * (number % 2)
        sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet


def draw_overlay(image: np.ndarray, layers: Sequence[Layer], boxes: np.ndarray) -> np.ndarray:
    """A copy of the RGB image with the layers on it, in strokes and type that suit `boxes`."""
    canvas = image.copy()
    side = max(image.shape[:2])
    typical = float(np.median(box_sizes(boxes).max(axis=1))) if len(boxes) else side
    stroke = max(1, round(min(max(side / 900, typical / 60), typical / 30)))
    for layer in layers:
        # OpenCV puts whole coordinates on pixel centres; ours are on pixel corners.
        lines = [
            np.round((line - 0.5) * 2**_SHIFT).astype(np.int32)
            for line in layer.lines
            if np.isfinite(line).all()
        ]
        tips = [line[[-1, -1]] for line in lines] if layer.tips else []
        for colour, offset in ((_SHADOW, 2**_SHIFT), (layer.colour, 0)):
            for drawn, width in ((lines, stroke), (tips, 3 * stroke + 1)):
                moved = [line + offset for line in drawn]
                cv2.polylines(canvas, moved, layer.closed, colour, width, cv2.LINE_AA, _SHIFT)
    type_height = max(8, round(min(side / 90, typical / 3)))
    for layer in layers:
        for line, number in zip(layer.lines, layer.numbers, strict=False):
            _draw_tag(canvas, str(number), line.min(axis=0), type_height, layer.colour)
    return canvas


def _draw_tag(canvas: np.ndarray, text: str, corner: np.ndarray, size: int, colour: Colour) -> None:
    font, scale, weight = cv2.FONT_HERSHEY_SIMPLEX, size / 22, 1 + size // 16
    (width, _), _ = cv2.getTextSize(text, font, scale, weight)
    pad = 1 + size // 8
    x = int(min(max(corner[0], 0), canvas.shape[1] - width - 2 * pad))
    y = int(max(corner[1], size + 2 * pad))
    cv2.rectangle(canvas, (x, y - size - 2 * pad), (x + width + 2 * pad, y), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x + pad, y - pad), font, scale, _SHADOW, weight, cv2.LINE_AA)
