"""Placing the four keypoints of spores whose boxes are known."""

import numpy as np

from mmspore.records.geometry import box_centres

from .runtime import Runtime
from .views import crop_around, crop_scales

CROPS_PER_BATCH = 32


def locate_keypoints(
    runtime: Runtime, image: np.ndarray, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 4, 2) in the image's pixels, and their scores (N, 4).

    Crops come from the whole image, so the seams between tiles play no part.
    """
    size = runtime.spec.input_size
    centres, scales = box_centres(boxes), crop_scales(boxes, runtime.spec)
    points, scores = np.empty((len(boxes), 4, 2)), np.empty((len(boxes), 4))
    for start in range(0, len(boxes), CROPS_PER_BATCH):
        batch = slice(start, start + CROPS_PER_BATCH)
        crops = [
            crop_around(image, centre, scale * np.eye(2), size)
            for centre, scale in zip(centres[batch], scales[batch], strict=True)
        ]
        outputs = runtime(np.stack(crops))
        points[batch], scores[batch] = outputs["places"], outputs["scores"]
    points = (points - np.array(size[::-1]) / 2) / scales[:, None, None] + centres[:, None]
    return points.clip(0, image.shape[1::-1]), scores
