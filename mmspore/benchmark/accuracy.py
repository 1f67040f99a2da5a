"""Either side's boxes, scored by our metric."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmspore.records import Field, Objects, germinated_classes

# Ultralytics' default threshold counts poorly, so it is given its best of these.
PEER_THRESHOLDS = (0.25, 0.4, 0.5)


def read_boxes(table: Path, truth: Sequence[Field]) -> list[Objects]:
    """The table's objects in each image of `truth`."""
    rows, classes, found = pd.read_csv(table), truth[0].classes, []
    for field in truth:
        own = rows[(rows["image"] == field.path.name) & rows["class"].isin(classes)]
        labels = pd.Index(classes).get_indexer(own["class"])
        scores = np.eye(len(classes))[labels] * own[["score"]].to_numpy(float)
        found.append(Objects(own[["x0", "y0", "x1", "y1"]].to_numpy(), labels, scores))
    return found


def average_precision(found: Sequence[Objects], truth: Sequence[Field]) -> dict[str, float]:
    return dict(AP50=_summary(found, truth, 0)["AP50"])


def counting_errors(
    table: Path, truth: Sequence[Field], thresholds: Sequence[float] = (0,)
) -> dict[str, float]:
    found = read_boxes(table, truth)
    summaries = [_summary(found, truth, threshold) for threshold in thresholds]
    return {key: min(each[key] for each in summaries) for key in ("count_error", "rate_error")}


def _summary(
    found: Sequence[Objects], truth: Sequence[Field], threshold: float
) -> dict[str, float]:
    from mmspore.evaluation.detection_scores import score_detections  # imports PyTorch

    pairs = list(zip(truth, found, strict=True))
    return score_detections(pairs, germinated_classes(truth[0].classes), threshold).summary
