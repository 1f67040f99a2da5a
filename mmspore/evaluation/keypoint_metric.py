"""The metric of every keypoint config."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmspore.assay.spores import Spores, measure_spores
from mmspore.assay.tally import Tally
from mmspore.records import OTHER_END, Field, Objects
from mmspore.records.bodies import without_collapsed_bodies
from mmspore.records.geometry import box_areas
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

        `pixel_error` is a median.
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
        return self.reweighted(np.ones(len(pairs), int)) | dict(
            pixel_error=float(np.median(closer)), **_degree_errors(pairs)
        )

    def reweighted(self, weights: np.ndarray) -> dict[str, float]:
        return average_precision([self._ranking], weights)


def _degree_errors(pairs: list[tuple[Field, Objects]]) -> dict[str, float]:
    """Of the spores that `germination` would count and measure.

    `degree_error` is a mean in points, `degree_bias` the mean degree's error in percent, and
    `unmeasured` the percentage of spores to which the model gives no degree.
    """
    truths = [_measured(field, field.objects) for field, _ in pairs]
    founds = [_measured(field, without_collapsed_bodies(found)) for field, found in pairs]
    true, found = (
        np.concatenate([np.where(each.counted, each.degree, np.nan) for each in side])
        for side in (truths, founds)
    )
    errors = pd.Series(abs(found - true))[np.isfinite(true)]
    true_mean, mean = (Tally.pool([s.tally() for s in side]).degree for side in (truths, founds))
    return dict(
        degree_error=errors.mean(),
        degree_bias=100 * (mean / true_mean - 1) if true_mean else np.nan,
        unmeasured=100 * errors.isna().mean(),
    )


def _measured(field: Field, objects: Objects) -> Spores:
    """By the four points alone. Every spore here is germinated."""
    points = Objects(objects.boxes, objects.labels, keypoints=objects.keypoints)
    return measure_spores(replace(field, objects=points), field.classes)
