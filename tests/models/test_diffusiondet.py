import math

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmspore.models.heads.diffusion import DiffusionHead, signal_share
from mmspore.models.losses.set_prediction import DynamicKLoss

SIZE = torch.tensor([100.0, 50, 100, 50])


def objects(*boxes):
    boxes = torch.tensor(boxes).float().view(-1, 4)
    return InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))


def matches(boxes, truth):
    boxes = torch.tensor(boxes).float()
    chosen, owners = DynamicKLoss().match(torch.zeros(len(boxes), 1), boxes, truth, SIZE)
    return dict(zip(chosen.tolist(), owners.tolist(), strict=True))


@pytest.fixture
def head():
    return DiffusionHead(
        num_classes=2,
        in_channels=8,
        loss=dict(type="mmspore.DynamicKLoss"),
        test_cfg=dict(score_thr=0.001, nms=dict(type="nms", iou_threshold=0.5)),
        boxes=8,
        stages=2,
        dynamic_channels=4,
        ffn_channels=8,
    )


@pytest.fixture
def maps():
    return [torch.rand(1, 8, 64 // stride, 96 // stride) for stride in (4, 8, 16, 32)]


def test_the_schedule_runs_from_signal_to_noise():
    first, middle, last = signal_share(torch.tensor([0, 499, 999])).tolist()
    assert (first, middle, last) == pytest.approx((0.99996, 0.49384, 0), abs=1e-5)


def test_an_object_takes_as_many_boxes_as_its_ious_add_up_to():
    # IoUs of 0.6, 1, 0.8 and 0 make 2.4.
    boxes = [[0, 0, 10, 6], [0, 0, 10, 10], [0, 0, 10, 8], [60, 0, 70, 10]]
    assert matches(boxes, objects([0, 0, 10, 10])) == {1: 0, 2: 0}


def test_an_object_that_loses_its_box_to_a_neighbour_takes_another():
    boxes = [[0, 0, 10, 10], [80, 30, 90, 40], [20, 0, 30, 10]]
    assert matches(boxes, objects([1, 0, 11, 10], [0, 0, 10, 10])) == {0: 1, 2: 0}


def test_losses_worked_by_hand():
    boxes = torch.tensor([[[0.0, 0, 10, 5], [60, 0, 70, 10]]])
    losses = DynamicKLoss()(torch.zeros(1, 2, 1), boxes, [objects([0, 0, 10, 10])], SIZE)
    focal = (0.25 + 0.75) * 0.5**2 * math.log(2)
    expected = dict(loss_cls=2 * focal, loss_l1=5 * 5 / 50, loss_giou=2 * 0.5)
    assert {name: float(loss) for name, loss in losses.items()} == pytest.approx(expected)


@pytest.mark.parametrize("count", [0, 30])
def test_it_trains_on_an_empty_field_and_on_more_objects_than_boxes(count, head, maps):
    truth = objects(*([3 * i, i, 3 * i + 8, i + 9] for i in range(count)))
    losses = head.loss(maps, [DetDataSample(gt_instances=truth)])
    sum(map(sum, losses.values())).backward()
    assert all((loss > 0) == bool(count) for loss in losses["loss_giou"])
    assert all(weights.grad.isfinite().all() for weights in head.parameters())


@torch.no_grad()
def test_prediction_repeats_and_outgrows_its_boxes_in_a_crowd(head, maps, monkeypatch):
    monkeypatch.setattr("mmspore.models.heads.diffusion.MOST_BOXES", 64)
    output, samples = head.stages[-1].classify[-1], [DetDataSample()]
    output.weight.zero_()
    (first,), (second,) = (head.predict(maps, samples) for _ in range(2))
    assert torch.equal(first.bboxes, second.bboxes)
    assert 0 < len(first[first.labels == 0]) <= 8
    output.bias.fill_(3)
    (crowded,) = head.predict(maps, samples)
    assert len(crowded[crowded.labels == 0]) > 8
