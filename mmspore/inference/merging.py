"""From a detector's candidates to one record an object."""

import cv2
import numpy as np

from mmspore.records import Objects
from mmspore.records.geometry import box_sizes, overlapping_pairs


def merge(boxes: np.ndarray, class_scores: np.ndarray, iou: float, nested: bool) -> Objects:
    """Non-maximum suppression, best first.

    A spore predicted as two classes is one spore, which keeps the best score that any of its
    candidates gave each class. With `nested`, only candidates of one class suppress each other.
    """
    found = Objects(boxes, class_scores.argmax(axis=1), class_scores)
    if not len(found):
        return found
    scores = found.scores
    rectangles = np.hstack([found.boxes[:, :2], box_sizes(found.boxes)])
    if nested:
        return found[cv2.dnn.NMSBoxesBatched(rectangles, scores, found.labels, 0, iou)]
    kept = found[cv2.dnn.NMSBoxes(rectangles, scores, 0, iou)]
    winners, losers, _ = overlapping_pairs(kept.boxes, found.boxes, iou)
    beaten = scores[losers] < kept.scores[winners]
    assert kept.class_scores is not None
    np.maximum.at(kept.class_scores, winners[beaten], class_scores[losers[beaten]])
    return kept
