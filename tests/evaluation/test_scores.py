from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmspore.evaluation.bootstrap import bootstrap_intervals
from mmspore.evaluation.detection_scores import score_detections
from mmspore.evaluation.keypoint_metric import KeypointMetric
from mmspore.records import OTHER_END, Field, ImageRef, Objects
from mmspore.records.geometry import enclosing_box


def field(boxes, labels):
    return Field("a.png", ImageRef(Path("a.png")), 2000, 2000, ("Ag", "Ng"), Objects(boxes, labels))


def predicted(boxes, labels, scores):
    return Objects(boxes, labels, np.eye(2)[labels] * np.array(scores)[:, None])


def squares(*places):
    return np.array([[20 * place, 50, 20 * place + 10, 60] for place in places])


def coco(images):
    result = COCO()
    annotations = [
        dict(
            image_id=image,
            category_id=int(label),
            bbox=[*box[:2], *(box[2:] - box[:2])],
            score=score,
            area=100,
            iscrowd=0,
        )
        for image, objects in enumerate(images)
        for box, label, score in zip(objects.boxes, objects.labels, objects.scores, strict=True)
    ]
    result.dataset = dict(
        images=[dict(id=image) for image in range(len(images))],
        categories=[dict(id=0), dict(id=1)],
        annotations=[dict(each, id=number) for number, each in enumerate(annotations, 1)],
    )
    result.createIndex()
    return result


def noisy_pairs(seed, images=5):
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(images):
        corners, labels = rng.uniform(0, 120, (25, 2)), rng.integers(2, size=25)
        boxes = np.hstack([corners, corners + rng.uniform(20, 40, (25, 2))])
        picks = rng.integers(25, size=45)
        calls = np.where(rng.random(45) < 0.8, labels[picks], 1 - labels[picks])
        found = predicted(boxes[picks] + rng.normal(0, 2, (45, 4)), calls, rng.uniform(0.01, 1, 45))
        pairs.append((field(boxes, labels), found))
    return pairs


def intervals(pairs, names):
    fields = [
        replace(field, name=name, image=ImageRef(Path(name)))
        for (field, _), name in zip(pairs, names, strict=True)
    ]
    return bootstrap_intervals(score_detections(pairs, ["Ag"], 0.3).reweighted, fields)


def score_keypoints(truth, found, sigma):
    return KeypointMetric(sigma).score([(replace(field([], []), objects=truth), found)])


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_equals_pycocotools(seed):
    pairs = noisy_pairs(seed)
    reference = COCOeval(coco([f.objects for f, _ in pairs]), coco([p for _, p in pairs]), "bbox")
    for stage in (reference.evaluate, reference.accumulate, reference.summarize):
        stage()
    summary = score_detections(pairs, ["Ag"]).summary
    assert (summary["AP50_95"], summary["AP50"]) == pytest.approx(reference.stats[:2])


@pytest.mark.parametrize("seed", range(3))
def test_weights_give_the_figures_of_repeated_images(seed):
    pairs, drawn = noisy_pairs(seed), [0, 0, 0, 3, 4, 4]
    repeated = score_detections([pairs[index] for index in drawn], ["Ag"], 0.3).summary
    weighted = score_detections(pairs, ["Ag"], 0.3).reweighted(np.bincount(drawn))
    assert len(weighted) == 5
    assert weighted == pytest.approx({name: repeated[name] for name in weighted})


def test_augmented_copies_do_not_narrow_the_intervals():
    pairs = noisy_pairs(0, images=6)
    alone = intervals(pairs, [f"{letter}.png" for letter in "abcdef"])
    names = [f"{letter}{mark}.png" for mark in ("", "_flip", "_rot90") for letter in "abcdef"]
    copied = intervals(3 * pairs, names)
    assert copied["originals"] == 6
    summary = score_detections(pairs, ["Ag"], 0.3).summary
    for name, (lower, upper) in alone["intervals"].items():
        assert lower < summary[name] < upper
        assert copied["intervals"][name] == pytest.approx([lower, upper])


def test_a_few_originals_give_no_interval():
    assert intervals(noisy_pairs(0, images=2), ["a.png", "b.png"])["intervals"]["AP50"] is None


def test_two_thousand_labels_given_as_predictions_score_one():
    corners = np.mgrid[:1500:30, :1200:30].reshape(2, -1).T
    truth = field(np.hstack([corners, corners + 20]), np.arange(2000) % 2)
    summary = score_detections([(truth, truth.objects)], ["Ag"]).summary
    assert [summary[key] for key in ("AP50_95", "F1", "count_error", "rate_error")] == [1, 1, 0, 0]


def test_a_wrong_class_counts_against_both_classes():
    truth = field(squares(1, 2, 3, 4), [0, 0, 1, 1])
    found = predicted(squares(1, 2, 3, 8, 9), [0, 1, 1, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.1])
    scores = score_detections([(truth, found)], ["Ag"], threshold=0.5)
    assert scores.confusion.tolist() == [[1, 1, 0], [0, 1, 1], [0, 1, 0]]
    assert scores.classes.precision.tolist() == [1, 1 / 3]
    assert scores.classes.recall.tolist() == [0.5, 0.5]
    assert (scores.summary["count_error"], scores.summary["rate_error"]) == (0, 25)


def test_the_threshold_falls_between_true_and_false_boxes():
    found = predicted(squares(1, 2, 8), [0, 1, 0], [0.9, 0.6, 0.2])
    summary = score_detections([(field(squares(1, 2), [0, 1]), found)], ["Ag"]).summary
    assert summary["score_threshold"] == pytest.approx(0.4, abs=0.015)


def test_finding_nothing_scores_zero_and_gives_no_rate():
    nothing = predicted(np.zeros((0, 4)), np.zeros(0, int), [])
    summary = score_detections([(field(squares(1), [0]), nothing)], ["Ag"]).summary
    assert (summary["AP50"], summary["count_error"]) == (0, 100)
    assert np.isnan(summary["rate_error"])


def test_keypoint_scores_ignore_the_order_of_the_ends():
    points = np.random.default_rng(0).uniform(0, 100, (50, 4, 2))
    truth = Objects(np.tile([0, 0, 100, 100], (50, 1)), np.zeros(50), keypoints=points)
    swapped = score_keypoints(truth, replace(truth, keypoints=points[:, OTHER_END]), 0.05)
    assert (swapped["AP50_95"], swapped["pixel_error"]) == (1, 0)
    # 10 px is one standard deviation here: an OKS of 0.607, which passes three thresholds of ten.
    shifted = score_keypoints(truth, replace(truth, keypoints=points + np.array([6, 8])), 0.05)
    assert (shifted["AP50_95"], shifted["pixel_error"]) == pytest.approx((0.3, 10))


def test_degrees_are_scored_on_the_spores_that_germination_measures():
    spore = np.array([[0.0, 10], [40, 10], [0, 10], [60, 10]])  # a degree of 50
    points = np.stack([spore + np.array([x, 100]) for x in (100, 300, 0)])
    truth = Objects(enclosing_box(points) + np.array([0, -9, 0, 9]), np.zeros(3), keypoints=points)
    found = points.copy()
    found[0, 3, 0] += 4
    found[1, 1] = found[1, 0] + 1e-6  # collapsed
    found[2, 3, 0] += 400  # at the image's edge
    scores = score_keypoints(truth, replace(truth, keypoints=found), 0.05)
    figures = [scores[name] for name in ("degree_error", "degree_bias", "unmeasured")]
    assert figures == pytest.approx([10, 20, 50])
    alone = score_keypoints(truth[1:2], replace(truth[1:2], keypoints=found[1:2]), 0.05)
    assert np.isnan(alone["degree_error"]) and alone["unmeasured"] == 100
