"""COCO's matching and average precision, quick with thousands of objects an image."""

from collections.abc import Sequence

import numpy as np

from mmspore.records.geometry import overlapping_pairs

THRESHOLDS = np.linspace(0.5, 0.95, 10).round(2)
RECALLS = np.linspace(0, 1, 101)


def match_boxes(
    found: np.ndarray, scores: np.ndarray, truth: np.ndarray, thresholds: Sequence[float] = (0.5,)
) -> np.ndarray:
    """(T, N) index of the true box that each found box claims, or -1. Best score first, 1 to 1."""
    rows, columns, iou = overlapping_pairs(found, truth, min(thresholds))
    order = np.lexsort((-iou, rows, -scores[rows]))
    matches = np.full((len(thresholds), len(found)), -1)
    for match, threshold in zip(matches, thresholds, strict=True):
        close = order[iou[order] >= threshold]
        claimed: set[int] = set()
        for row, column in zip(rows[close].tolist(), columns[close].tolist(), strict=True):
            if match[row] < 0 and column not in claimed:
                match[row] = column
                claimed.add(column)
    return matches


def precision_curves(scores: np.ndarray, hits: np.ndarray, labelled: int) -> np.ndarray:
    """(T, 101) best precision at each of RECALLS, from (T, N) hits. Its mean is the AP."""
    true_positives = hits[:, np.argsort(-scores, kind="stable")].cumsum(axis=1)
    precision = true_positives / np.arange(1, len(scores) + 1)
    precision = np.pad(precision, ((0, 0), (0, 1)))  # 0 at the recalls never reached
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    places = [np.searchsorted(row / labelled, RECALLS) for row in true_positives]
    return np.take_along_axis(envelope, np.array(places), axis=1)
