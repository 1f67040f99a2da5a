"""The metric of the germling configs."""

import numpy as np

from mmspore.records import Field, Objects
from mmspore.registry import METRICS

from .detection_metric import DetectionMetric
from .matching import match_boxes


@METRICS.register_module()
class GermlingMetric(DetectionMetric):
    """A detector's figures, and those of the calls and tubes of the bodies that were found.

    `same_call` is a share. `tube_error` is the median error of a spore's traced length, and
    `tube_bias` the error of their sum, both in percent.
    """

    def score(self, pairs: list) -> dict[str, float]:
        pairs = [(field, _on_labels(field, found)) for field, found in pairs]
        summary = super().score(pairs)
        calls, lengths = [], [np.empty((0, 2))]
        for field, found in pairs:
            found = found[found.scores >= summary["score_threshold"]]
            (match,) = match_boxes(found.boxes, found.scores, field.objects.boxes)
            truth, found = field.objects[match[match >= 0]], found[match >= 0]
            calls.append(truth.labels == found.labels)
            if truth.tubes is not None and found.tubes is not None:
                lengths.append(np.column_stack([truth.tubes.lengths, found.tubes.lengths]))
        same, (true, traced) = np.concatenate(calls), np.concatenate(lengths).T
        if len(same):
            summary["same_call"] = float(same.mean())
        if (grown := true > 0).any():
            summary["tube_error"] = float(100 * np.median(abs(traced[grown] / true[grown] - 1)))
            summary["tube_bias"] = float(100 * (traced[grown].sum() / true.sum() - 1))
        return summary


def _on_labels(field: Field, found: Objects) -> Objects:
    """In a partly labelled field, a body that nobody marked is no mistake."""
    if not field.partial:
        return found
    return found[match_boxes(found.boxes, found.scores, field.objects.boxes)[0] >= 0]
