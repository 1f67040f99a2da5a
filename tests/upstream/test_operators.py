import pytest
import torch

import mmspore.upstream  # noqa: F401

# isort: split
from mmcv import ops
from mmdet.models.losses import focal_loss

BOXES = torch.tensor([[0, 0, 10, 10], [0, 0, 10, 8], [20, 20, 30, 30.0]])
SCORES = torch.tensor([0.9, 0.8, 0.5])


def test_nms():
    assert ops.nms(BOXES, SCORES, 0.5)[1].tolist() == [0, 2]


def test_soft_nms_lowers_a_score_by_the_overlap():
    kept, order = ops.soft_nms(BOXES, SCORES, 0.5, method="linear")
    assert order.tolist() == [0, 2, 1]
    assert kept[:, 4].tolist() == pytest.approx([0.9, 0.5, 0.8 * 0.2])


def test_the_gpu_focal_loss_equals_the_cpu_one():
    logits, labels = torch.linspace(-3, 3, 8).view(4, 2), torch.tensor([0, 1, 2, 2])
    one_hot = torch.eye(3)[labels, :2]
    expected = focal_loss.py_sigmoid_focal_loss(logits, one_hot)
    torch.testing.assert_close(focal_loss.sigmoid_focal_loss(logits, labels), expected)


def test_roi_align_needs_no_option():
    pooled = ops.RoIAlign(2)(torch.full((1, 1, 8, 8), 3.0), torch.tensor([[0, 1, 1, 5, 5.0]]))
    assert pooled.flatten().tolist() == [3] * 4
