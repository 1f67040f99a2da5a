import pytest
import torch
from torch import nn

from mmspore.models.heads.heatmap import HeatmapHead
from mmspore.models.heads.simcc import SimCCHead
from mmspore.models.layers.snake import SnakeBottleneck, SnakeConv
from mmspore.records import OTHER_END

SMALL = dict(in_channels=8, input_size=(128, 96), deconv_channels=(8, 8, 8))
POINTS = torch.tensor([[[22.0, 30], [70, 102], [10, 18], [82, 114]]])


def test_an_untrained_simcc_head_reads_a_peak_of_its_map_at_that_place():
    head = SimCCHead(**SMALL)
    head.maps = nn.Identity()
    maps = 20 * HeatmapHead(sigma=1, **SMALL).encode(POINTS)
    torch.testing.assert_close(head.locate([maps])[0], POINTS, atol=0.1, rtol=0)


@pytest.mark.parametrize("swap_ends", [True, False])
def test_swap_invariance_can_be_turned_off(swap_ends):
    head = HeatmapHead(swap_ends=swap_ends, **SMALL)
    head.forward = lambda feats: head.encode(POINTS)
    loss = head.keypoint_loss([torch.zeros(1, 8, 4, 3)], POINTS[:, OTHER_END], torch.ones(1, 4))
    assert (loss["loss_kpt"] == 0) == swap_ends


@pytest.mark.parametrize("keep_plain", [True, False])
def test_snakes_can_replace_the_bottlenecks_convolution(keep_plain):
    unit = SnakeBottleneck(8, residual=True, keep_plain=keep_plain)
    assert unit(torch.rand(2, 8, 5, 7)).shape == (2, 8, 5, 7)
    assert sum(isinstance(part, SnakeConv) for part in unit.modules()) == 2
    square = [weight for weight in unit.second.parameters() if weight.shape == (8, 8, 3, 3)]
    assert len(square) == keep_plain
