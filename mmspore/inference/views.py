"""How an image reaches a network: resampled, padded, or cropped round a spore.

Training and measuring both call these, so that a model sees the same pixels in each.
"""

import cv2
import numpy as np

from mmspore.records.geometry import box_centres, box_sizes

from .spec import ModelSpec
from .tiles import round_up

PAD_GREY = 114


def input_scale(spec: ModelSpec, width: int, height: int, diameter: float | None = None) -> float:
    """Input pixels for each image pixel. Bodies are `diameter` px long, or as in training."""
    if spec.mode == "whole":
        return min(spec.input_size[0] / height, spec.input_size[1] / width)
    assert spec.body_size and spec.diameter
    return spec.body_size / (diameter or spec.diameter)


def resample(image: np.ndarray, scale: float, mode: str) -> tuple[np.ndarray, np.ndarray]:
    """The image at `scale`, and the exact x, y, x, y factors that its rounded size gives."""
    height, width = image.shape[:2]
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    # Bilinear alone would skip over thin tubes when shrinking a lot, so halve first. Whole
    # images take plain bilinear, as the papers' and imported models were trained with.
    while mode == "tiled" and image.shape[1] > 2 * size[0] and image.shape[0] > 1:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    if image.shape[1::-1] != size:
        image = cv2.resize(image, size)
    return image, np.tile([size[0] / width, size[1] / height], 2)


def pad_to(image: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The image centred on grey, and the x, y, x, y at which it starts."""
    rows, columns = height - image.shape[0], width - image.shape[1]
    top, left = rows // 2, columns // 2
    if rows or columns:
        borders = (top, rows - top, left, columns - left)
        image = cv2.copyMakeBorder(image, *borders, cv2.BORDER_CONSTANT, value=(PAD_GREY,) * 3)
    return image, np.array([left, top, left, top])


def pad_for_network(view: np.ndarray, spec: ModelSpec) -> tuple[np.ndarray, np.ndarray]:
    """`pad_to` the least size that a detector takes."""
    sides = (round_up(side + 2 * spec.border, spec.size_divisor) for side in view.shape[:2])
    return pad_to(view, *sides)


def box_diagonals(boxes: np.ndarray) -> np.ndarray:
    """(N,) of all a box's measures, the one that changes least as a slender spore turns."""
    return np.linalg.norm(box_sizes(boxes), axis=-1)


def clear_of_edges(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    """(N,) mask of the boxes that the image's edge has not cut."""
    inside = (boxes[:, :2] > 1) & (boxes[:, 2:] < [width - 1, height - 1])
    return np.asarray(inside.all(axis=1))


def crop_scales(boxes: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """(N,) crop pixels for each image pixel: the box, with the margin, fits at any rotation."""
    return min(spec.input_size) / (spec.crop_margin * box_diagonals(boxes).clip(min=1))


def margins_needed(boxes: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """(N,) the least `crop_margin` at which each spore's crop holds all of its points."""
    reach = np.linalg.norm(keypoints - box_centres(boxes)[:, None], axis=-1).max(axis=1)
    return 2 * reach / box_diagonals(boxes)


def crop_around(
    image: np.ndarray, centre: np.ndarray, linear: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """The crop of (height, width) in which image point p lies at linear @ (p - centre) + middle."""
    scale = abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]) ** 0.5
    # Bilinear sampling skips pixels below half size, so sample finer and average down.
    finer = max(1, int(np.ceil(0.5 / scale)))
    linear, fine_size = linear * finer, np.array(size[::-1]) * finer
    # OpenCV counts from pixel centres, and we from corners.
    offset = fine_size / 2 - 0.5 + linear @ (0.5 - centre)
    crop = cv2.warpAffine(
        image, np.column_stack([linear, offset]), fine_size.tolist(), borderValue=(PAD_GREY,) * 3
    )
    return crop if finer == 1 else cv2.resize(crop, size[::-1], interpolation=cv2.INTER_AREA)
