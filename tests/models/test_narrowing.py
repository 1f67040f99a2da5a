from copy import deepcopy

import pytest
import torch
from torch import nn

from mmspore.errors import UserError
from mmspore.models.narrowing import narrow


def block(kernel):
    """Layer 0 feeds layer 5 through a depthwise layer, as in an inverted bottleneck."""
    return nn.Sequential(
        nn.Conv2d(8, 12, 1),
        nn.BatchNorm2d(12),
        nn.Conv2d(12, 12, 3, groups=12),
        nn.BatchNorm2d(12),
        nn.ReLU(),
        nn.Conv2d(12, 5, kernel),
        nn.BatchNorm2d(5),
    )


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_channel_go_and_its_weights_take_over(seed, kernel):
    torch.manual_seed(seed)
    wide, images = block(kernel), torch.randn(8, 8, 20, 20)
    for layer in wide[0], wide[2]:
        for values in layer.parameters():
            values.data = values.data[::2].repeat_interleave(2, dim=0)
    fitted, first = deepcopy(wide), deepcopy(wide)
    narrow(fitted, {"0": 6}, lambda: fitted(images))
    narrow(first, {"0": 6})
    unseen = torch.randn_like(images)
    errors = [(network(unseen) - wide(unseen)).std() for network in (fitted, first)]
    assert errors[0] < 0.03
    assert errors[1] > 0.3
    first.load_state_dict(fitted.state_dict())


@pytest.mark.parametrize(
    ("widths", "message"),
    [
        ({"0": 13}, "has 12 channels"),
        ({"0": 0}, "not 0"),
        ({"2": 4}, "narrow_to=None"),
        ({"5": 2}, "5"),
    ],
)
def test_widths_that_cannot_be_are_refused(widths, message):
    with pytest.raises(UserError, match=message):
        narrow(block(1), widths)
