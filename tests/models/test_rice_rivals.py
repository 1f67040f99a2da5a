"""The parts of ASF-YOLO, SOD-YOLO and Subtle-YOLO."""

import math

import pytest
import torch
from torch import nn

from mmspore.engine.config.files import read_config
from mmspore.models.layers.multi_scale_attention import EMAttention
from mmspore.models.losses.box_losses import WiseIoULoss
from mmspore.models.necks.asf import ScaleSequence
from mmspore.registry import MODELS


def test_wise_iou_worked_by_hand():
    boxes = torch.tensor([[1.0, 0, 5, 4], [0, 0, 1, 1]])
    truth = torch.tensor([[0.0, 0, 4, 2], [8, 8, 9, 9]])
    loss, missed = WiseIoULoss(momentum=0.5), 1 - 6 / 18
    mean = (1 + missed) / 2  # the second box has no weight, and must not move it
    outlier = missed / mean
    expected = outlier / (3 * 1.9 ** (outlier - 3)) * math.exp(2 / 41) * missed
    assert float(loss(boxes, truth, torch.tensor([1.0, 0]), 1)) == pytest.approx(expected)
    loss.eval()(boxes, truth)
    assert float(loss.running_mean) == pytest.approx(mean)


@torch.no_grad()
def test_ema_gates_each_group_by_one_map_of_its_own():
    attention, level = EMAttention(8, groups=2), 1 + torch.rand(3, 8, 5, 7)
    gates = (attention(level) / level).view(3, 2, 4, 5, 7)
    torch.testing.assert_close(gates, gates[:, :, :1].expand_as(gates))
    assert 0 < gates.min() < gates.max() < 1
    torch.testing.assert_close(attention(level.roll(4, 1)), attention(level).roll(4, 1))


@torch.no_grad()
def test_the_scale_sequence_equals_its_three_dimensional_form():
    sequence = ScaleSequence([4, 6, 8], 4)
    maps = [torch.rand(2, 4, 8, 12), torch.rand(2, 6, 4, 6), torch.rand(2, 8, 2, 3)]
    projected = [project(level) for project, level in zip(sequence.project, maps, strict=True)]
    stack = torch.stack([nn.functional.interpolate(level, (8, 12)) for level in projected], 2)
    mixed = nn.functional.conv3d(stack, sequence.mix[0].weight[..., None])
    expected = nn.LeakyReLU(0.1)(nn.BatchNorm3d(4)(mixed)).amax(2)
    torch.testing.assert_close(sequence(maps), expected)


@pytest.mark.parametrize(
    ("config", "joins", "attentions"),
    [("asf_yolo", ["16", "8"], 0), ("sod_yolo", ["16", "8"], 6), ("subtle_yolo", [], 6)],
)
def test_each_has_its_parts_and_exports(config, joins, attentions, narrow_options, assert_exports):
    cfg = read_config(f"rice/{config}.py")
    cfg.merge_from_dict(narrow_options(cfg))
    model = MODELS.build(cfg.model)
    assert list(model.neck.joins) == joins
    assert sum(isinstance(module, EMAttention) for module in model.modules()) == attentions
    assert_exports(model, lambda x: model(x, mode="predict"), (1, 3, 64, 64), (2, 3, 96, 160))
