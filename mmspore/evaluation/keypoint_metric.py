"""The metric of every keypoint config."""

from typing import Any

import numpy as np

from mmspore.records import OTHER_END, Objects
from mmspore.records.geometry import box_areas, germination_degrees
from mmspore.registry import METRICS

from .matching import THRESHOLDS, Ranking, average_precision
from .record_metric import RecordMetric


@METRICS.register_module()
class KeypointMetric(RecordMetric):
    """OKS average precision and degree errors, on the labelled boxes of germinated spores."""

    def __init__(self, sigma: float = 0.05, **options: Any) -> None:
        super().__init__(**options)
        self.sigma = sigma

    def score(self, pairs: list) -> dict[str, float]:
        """Each spore is scored in the better order of its two ends.

        `pixel_error` is a median, `degree_error` a mean in points, and `degree_bias` the mean
        degree's error in percent.
        """
        truth = Objects.concatenate([field.objects for field, _ in pairs])
        found = Objects.concatenate([found for _, found in pairs])
        assert truth.keypoints is not None and found.keypoints is not None
        orders = np.stack([found.keypoints, found.keypoints[:, OTHER_END]])
        distances = np.linalg.norm(orders - truth.keypoints, axis=-1)  # (2, N, 4)
        spread = 2 * box_areas(truth.boxes)[:, None] * (2 * self.sigma) ** 2
        similarity = np.exp(-(distances**2) / spread).mean(axis=-1).max(axis=0)
        spores = np.array([len(field.objects) for field, _ in pairs])
        images = np.repeat(np.arange(len(pairs)), spores)
        self._ranking = Ranking(found.scores, similarity >= THRESHOLDS[:, None], images, spores)
        closer = distances[distances.sum(axis=-1).argmin(axis=0), np.arange(len(truth))]
        # A predicted body of no length has no degree, and is wrong by the whole of it.
        degrees = np.nan_to_num(germination_degrees(found.keypoints))
        true_degrees = germination_degrees(truth.keypoints)
        return self.reweighted(np.ones(len(pairs), int)) | dict(
            pixel_error=float(np.median(closer)),
            degree_error=float(np.abs(degrees - true_degrees).mean()),
            degree_bias=float(100 * (degrees.mean() / true_degrees.mean() - 1)),
        )

    def reweighted(self, weights: np.ndarray) -> dict[str, float]:
        return average_precision([self._ranking], weights)
