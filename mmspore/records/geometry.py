"""Sizes and overlaps of boxes, and the lengths that keypoints give."""

import numpy as np


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """(..., 2) width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def box_centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return box_sizes(boxes).prod(axis=-1)


def enclosing_box(points: np.ndarray) -> np.ndarray:
    """(..., P, 2) points to (..., 4) boxes."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def clip_boxes(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return boxes.clip(0, [width, height, width, height])


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of (..., 4) boxes, broadcast against each other."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    shared = (high - low).clip(min=0).prod(axis=-1)
    return shared / np.maximum(box_areas(first) + box_areas(second) - shared, 1e-12)


def overlapping_pairs(
    first: np.ndarray, second: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Indices into `first` and `second`, and the IoU, of each pair at `min_iou` (> 0) or above.

    A sweep along x spares crowded fields the full N × M matrix.
    """
    order = np.argsort(second[:, 0])
    left_edges = second[order, 0]
    # A partner is at most 1 / min_iou times as wide, which bounds how far left it can start.
    reach = box_sizes(first)[:, 0] * (1 / min_iou - 1) + 1e-6
    starts = np.searchsorted(left_edges, first[:, 0] - reach)
    counts = (np.searchsorted(left_edges, first[:, 2]) - starts).clip(min=0)
    rows = np.repeat(np.arange(len(first)), counts)
    columns = order[np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)]
    level = (first[rows, 1] < second[columns, 3]) & (second[columns, 1] < first[rows, 3])
    rows, columns = rows[level], columns[level]
    iou = box_iou(first[rows], second[columns])
    close = iou >= min_iou
    return rows[close], columns[close], iou[close]


def body_lengths(keypoints: np.ndarray) -> np.ndarray:
    """(N,) Head to Head. NaN where a Head is missing or the body has no length."""
    lengths = np.linalg.norm(keypoints[:, 0] - keypoints[:, 1], axis=-1)
    return np.where(lengths > 0, lengths, np.nan)


def spore_sizes(boxes: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """(N,) body lengths, with the box's longer side wherever one is not known."""
    return np.where(np.isnan(bodies), box_sizes(boxes).max(axis=1), bodies)


def tube_lengths(keypoints: np.ndarray) -> np.ndarray:
    """(N, 2) straight length from each Head to its Tail."""
    return np.linalg.norm(keypoints[:, 2:] - keypoints[:, :2], axis=-1)


def germination_degrees(keypoints: np.ndarray) -> np.ndarray:
    """(N,) both tubes together, as a percentage of the body."""
    return 100 * tube_lengths(keypoints).sum(axis=1) / body_lengths(keypoints)
