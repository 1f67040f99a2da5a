import math

import pytest
import torch
from mmengine import Config
from torch.utils.flop_counter import FlopCounterMode

from mmspore.models.heads.efficientdet import STRIDES, EfficientDetHead
from mmspore.models.necks.bifpn import FusionNode
from mmspore.models.targets import BoxTargets
from mmspore.registry import MODELS


@pytest.fixture
def d0(configs):
    return Config.fromfile(configs / "efficientdet_d0.py").model


def test_size_at_90_classes(d0, count_parameters):
    d0.bbox_head.num_classes = 90
    assert count_parameters(d0) == 3_880_067
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        MODELS.build(d0).eval()(torch.zeros(1, 3, 512, 512))
    assert counter.get_total_flops() / 2 == pytest.approx(2.5e9, rel=0.03)


def test_fusion_drops_negative_weights_and_normalises_the_rest():
    node = FusionNode(3, 1, bn_momentum=0.01)
    node.conv = node.bn = torch.nn.Identity()
    node.weights.data = torch.tensor([1.0, -2, 3])
    mean = (1 * 2 + 3 * 6) / 4.0001
    assert node(*torch.tensor([2.0, 100, 6])).item() == pytest.approx(mean / (1 + math.exp(-mean)))


def test_losses_and_decoding_worked_by_hand():
    # One cell a level. Only the 32 px anchors at (4, 4) come near this 16 px box.
    head = EfficientDetHead(num_classes=2)
    outputs = [torch.zeros(1, 18, 1, 1)] * 5, [torch.zeros(1, 36, 1, 1) for _ in STRIDES]
    box = torch.tensor([-3.0, -4, 13, 12])
    targets = BoxTargets(box.view(1, 1, 4), torch.tensor([[1]]), torch.tensor([[True]]))
    shift, growth = 1 / math.sqrt(2048), [math.log(16 / math.sqrt(area)) for area in (2048, 512)]

    losses = head.loss(outputs, targets)
    huber = shift**2 / 2 + sum(0.1 * abs(d) - 0.005 for d in growth)
    assert float(losses["loss_bbox"]) == pytest.approx(50 * huber / 4)
    assert float(losses["loss_cls"]) == pytest.approx((0.25 + 89 * 0.75) * 0.5**1.5 * math.log(2))

    outputs[1][0][0, :4, 0, 0] = torch.tensor([shift, 0, *growth])
    torch.testing.assert_close(head.decode(outputs)[0][0, 0], box)
    assert float(head.loss(outputs, targets)["loss_bbox"]) == pytest.approx(0, abs=1e-9)


def test_export_holds_at_a_second_size(d0, assert_exports):
    model = MODELS.build(d0)
    assert_exports(model, lambda x: model(x, mode="predict"), (1, 3, 128, 128), (3, 3, 256, 384))
