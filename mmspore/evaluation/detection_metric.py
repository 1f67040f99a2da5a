"""The metric of every detector config."""

import numpy as np

from mmspore.registry import METRICS

from .detection_scores import DetectionScores, score_detections
from .record_metric import RecordMetric


@METRICS.register_module()
class DetectionMetric(RecordMetric):
    """Validation chooses the score threshold; a test keeps the checkpoint's."""

    scores: DetectionScores

    def score(self, pairs: list) -> dict[str, float]:
        threshold = self.spec.score_threshold if self.dataset_meta["phase"] == "test" else None
        self.scores = score_detections(pairs, self.spec.germinated, threshold)
        return self.scores.summary

    def reweighted(self, weights: np.ndarray) -> dict[str, float]:
        return self.scores.reweighted(weights)
