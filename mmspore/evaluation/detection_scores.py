"""Every figure of a detector, from pairs of labelled and predicted fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmspore.assay.spores import measure_spores
from mmspore.assay.stems import bundle_errors, bundle_figures, stem_part
from mmspore.inference.confidence import sure_and_candidates
from mmspore.records import Field, Objects
from mmspore.records.geometry import box_iou

from .matching import THRESHOLDS, Ranking, average_precision, match_boxes

# AP ranks every class of every box down to this score.
LEAST_SCORE = 0.001
Pairs = Sequence[tuple[Field, Objects]]


@dataclass(frozen=True)
class DetectionScores:
    summary: dict[str, float]
    # A row for each class that is labelled.
    classes: pd.DataFrame
    # Precision at RECALLS and IoU 0.5, by class.
    curves: dict[str, np.ndarray]
    # Rows are labelled classes and columns predicted ones; the last of each is background.
    confusion: np.ndarray
    # A row an image: labelled and predicted counts and rates.
    images: pd.DataFrame
    rankings: list[Ranking]

    def reweighted(self, weights: np.ndarray) -> dict[str, float]:
        return average_precision(self.rankings, weights) | _count_errors(self.images, weights)


def score_detections(
    pairs: Pairs, germinated: Sequence[str] | None, threshold: float | None = None
) -> DetectionScores:
    """Without a `threshold`, the one with the best mean F1 is chosen."""
    names = pairs[0][0].classes
    labelled = np.bincount(
        np.concatenate([field.objects.labels for field, _ in pairs]), minlength=len(names)
    )
    present = np.flatnonzero(labelled).tolist()
    calls = {label: _calls(pairs, label) for label in present}
    if threshold is None:
        threshold = _best_threshold([(*calls[label], labelled[label]) for label in present])

    curves, rows, rankings = {}, [], []
    for label in present:
        rankings.append(_class_ranking(pairs, label))
        curve = rankings[-1].curves()
        scores, overlaps = calls[label]
        overlaps = overlaps[scores >= threshold]
        hits = np.count_nonzero(overlaps)
        curves[names[label]] = curve[0]
        rows.append(
            dict(
                labelled=labelled[label],
                precision=hits / max(len(overlaps), 1),
                recall=hits / labelled[label],
                F1=2 * hits / (len(overlaps) + labelled[label]),
                IoU=overlaps.sum() / hits if hits else np.nan,
                AP50=curve[0].mean(),
                AP50_95=curve.mean(),
            )
        )
    averaged = ["AP50", "AP50_95", "precision", "recall", "F1", "IoU"]
    classes = pd.DataFrame(rows, index=list(curves), columns=["labelled", *averaged])
    counted = [(field, found[found.scores >= threshold]) for field, found in pairs]
    images = _count_images(counted, germinated)
    summary = classes[averaged].mean().to_dict() | _count_errors(images, np.ones(len(images)))
    predicted = [replace(field, objects=found) for field, found in counted]
    summary |= bundle_errors(predicted, [field for field, _ in counted])
    summary["score_threshold"] = threshold
    scores = np.concatenate([found.scores for _, found in pairs])
    sure, candidates = sure_and_candidates(scores, threshold)
    summary["sure_share"] = sure / candidates if candidates else np.nan
    confusion = _confusion(counted, len(names))
    return DetectionScores(summary, classes, curves, confusion, images, rankings)


def _class_ranking(pairs: Pairs, label: int) -> Ranking:
    scores, hits, labelled = [], [], []
    for field, found in pairs:
        own = found.labels == label if found.class_scores is None else found.class_scores[:, label]
        ranked = own >= LEAST_SCORE
        truth = field.objects.boxes[field.objects.labels == label]
        scores.append(own[ranked].astype(float))
        hits.append(match_boxes(found.boxes[ranked], scores[-1], truth, THRESHOLDS.tolist()) >= 0)
        labelled.append(len(truth))
    images = np.repeat(np.arange(len(pairs)), [len(each) for each in scores])
    return Ranking(np.concatenate(scores), np.hstack(hits), images, np.array(labelled))


def _calls(pairs: Pairs, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Score of each box whose best class is `label`, and IoU with its match (0 without one)."""
    scores, overlaps = [], []
    for field, found in pairs:
        found = found[found.labels == label]
        truth = field.objects.boxes[field.objects.labels == label]
        (match,) = match_boxes(found.boxes, found.scores, truth)
        overlap = np.zeros(len(found))
        overlap[match >= 0] = box_iou(found.boxes[match >= 0], truth[match[match >= 0]])
        scores.append(found.scores)
        overlaps.append(overlap)
    return np.concatenate(scores), np.concatenate(overlaps)


def _best_threshold(calls: Sequence[tuple[np.ndarray, np.ndarray, int]]) -> float:
    candidates = np.arange(1, 100) / 100
    f1 = np.zeros(len(candidates))
    for scores, overlaps, labelled in calls:
        kept = scores >= candidates[:, None]
        f1 += 2 * (kept & (overlaps > 0)).sum(axis=1) / (kept.sum(axis=1) + labelled)
    # A small validation set gives a jagged curve, or a plateau whose middle is safest.
    f1 = np.convolve(np.pad(f1, 3, mode="edge"), np.ones(7), mode="valid")
    best = np.flatnonzero(f1 >= f1.max() - 1e-9)
    return float(candidates[best[len(best) // 2]])


def _confusion(counted: Pairs, classes: int) -> np.ndarray:
    matrix = np.zeros((classes + 1, classes + 1), int)
    for field, found in counted:
        truth = field.objects
        (match,) = match_boxes(found.boxes, found.scores, truth.boxes)
        np.add.at(matrix, (np.append(truth.labels, classes)[match], found.labels), 1)
        np.add.at(matrix[:, classes], np.delete(truth.labels, match[match >= 0]), 1)
    return matrix


def _count_images(counted: Pairs, germinated: Sequence[str] | None) -> pd.DataFrame:
    rows = []
    for field, found in counted:
        row: dict = dict(image=field.name)
        # A detector alone gives no tubes, so the labels are counted without theirs too.
        tubes = None if found.tubes is None else field.objects.tubes
        sides = dict(labelled=replace(field.objects, keypoints=None, tubes=tubes), predicted=found)
        for side, objects in sides.items():
            tally = measure_spores(replace(field, objects=objects), germinated).tally()
            row[f"{side}_count"] = tally.spores
            row[f"{side}_germinated"] = tally.germinated if germinated is not None else np.nan
            row[f"{side}_rate"] = tally.rate
            if any(map(stem_part, field.classes)):
                traits = bundle_figures(replace(field, objects=objects))
                row |= {f"{side}_{name}": value for name, value in traits.items()}
        rows.append(row)
    return pd.DataFrame(rows)


def _count_errors(images: pd.DataFrame, weights: np.ndarray) -> dict[str, float]:
    """The count error is a percentage of the labelled count; rate errors are in points."""

    def mean(values: np.ndarray) -> float:
        known = np.isfinite(values)
        return weights[known] @ values[known] / weights[known].sum()

    (true_counts, counts), (true_germinated, germinated), (true_rates, rates) = (
        [images[f"{side}_{name}"].to_numpy(float) for side in ("labelled", "predicted")]
        for name in ("count", "germinated", "rate")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = mean(germinated) / mean(counts) - mean(true_germinated) / mean(true_counts)
        return dict(
            count_error=100 * mean(np.abs(counts - true_counts) / true_counts),
            rate_error=mean((rates - true_rates) ** 2) ** 0.5,
            pooled_rate_error=100 * pooled,
        )
