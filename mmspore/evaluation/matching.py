"""COCO's matching and average precision, quick with thousands of objects an image."""

from collections.abc import Iterable, Sequence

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


class Ranking:
    """The predictions of a split by descending score, sorted once for any weighting of images.

    `hits` is (T, N), `images` gives each prediction's image, and `labelled` each image's objects.
    """

    def __init__(
        self, scores: np.ndarray, hits: np.ndarray, images: np.ndarray, labelled: np.ndarray
    ) -> None:
        order = np.argsort(-scores, kind="stable")
        # Precision peaks at hits, so the misses after the last one play no part.
        order = order[: np.flatnonzero(hits[:, order].any(axis=0)).max(initial=-1) + 1]
        self._places = [np.flatnonzero(row) for row in hits[:, order]]
        self._images, self.labelled = images[order], labelled

    def curves(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(T, 101) best precision at each of RECALLS, with each image counted `weights` times."""
        weights = np.ones(len(self.labelled), int) if weights is None else weights
        counted = weights[self._images]
        ranks, labelled = counted.cumsum(), weights @ self.labelled
        curves = []
        for places in self._places:
            found = counted[places].cumsum()
            precision = np.append(found / np.maximum(ranks[places], 1), 0)  # 0 past the last recall
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            curves.append(envelope[np.searchsorted(found / labelled, RECALLS)])
        return np.array(curves)


def average_precision(rankings: Iterable[Ranking], weights: np.ndarray) -> dict[str, float]:
    """Means over the classes that the weighted images hold."""
    curves = [each.curves(weights) for each in rankings if weights @ each.labelled]
    by_threshold = np.mean(curves, axis=(0, 2)) if curves else np.full(1, np.nan)
    return dict(AP50=float(by_threshold[0]), AP50_95=float(by_threshold.mean()))
