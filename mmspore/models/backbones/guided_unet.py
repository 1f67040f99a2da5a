"""A small U-Net that a vector steers, and the encoder that makes that vector from examples."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmspore.morphology import examples
from mmspore.registry import MODELS


@MODELS.register_module()
class ExampleEncoder(BaseModule):
    """Pools any number of example bodies into one vector.

    It sees their `pictures`, and their `shapes`: girth and slenderness.
    """

    def __init__(self, channels: int = 64, pictures: bool = True, shapes: bool = True) -> None:
        super().__init__()
        self.pictures, self.shapes = float(pictures), float(shapes)
        self.look = nn.Sequential(
            _conv(3, 16, 4, 2),
            nn.ReLU(),
            _conv(16, 32, 3, 2),
            nn.ReLU(),
            _conv(32, 32, 3, 2),
            nn.ReLU(),
        )
        self.appearance = nn.Linear(32, channels)
        self.shape = nn.Linear(examples.NUMBERS, channels)
        self.each = nn.Linear(channels, channels // 2)

    def forward(self, pictures: Tensor, numbers: Tensor) -> Tensor:
        """(B, K, 3, side, side) and (B, K, 4) give (B, channels)."""
        features = self.shape(2 * numbers * self.shapes)
        seen = self.appearance(self.look(pictures.flatten(0, 1)).mean((2, 3)))
        features = features + seen.reshape(features.shape) * numbers[..., 3:] * self.pictures
        each = self.each(F.relu(features))
        return torch.cat([each.mean(1), each.amax(1)], 1)


@MODELS.register_module()
class GuidedUNet(BaseModule):
    """Features at a quarter of the image's size, whose sides must be multiples of 16.

    `channels` are those at strides 2, 4, 8 and 16, and `blocks` the residual blocks at the last
    three. It has no normalisation: fields differ too much for a small batch's statistics.
    """

    def __init__(
        self,
        channels: Sequence[int] = (16, 32, 64, 96),
        blocks: Sequence[int] = (1, 1, 2),
        out_channels: int = 48,
        guide_channels: int = 64,
    ) -> None:
        super().__init__()
        self.stem = _conv(3, channels[0], 4, 2)
        self.down = nn.ModuleList(map(_conv, channels, channels[1:], [3] * 3, [2] * 3))
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Block(width) for _ in range(count)))
            for width, count in zip(channels[1:], blocks, strict=True)
        )
        _, fine, middle, deep = channels
        self.up = nn.ModuleList([_conv(deep, 4 * middle, 1), _conv(middle, 4 * fine, 1)])
        self.merge = nn.ModuleList([_conv(middle, middle), _conv(fine, fine)])
        self.refine = _Block(middle)
        self.last = _conv(fine, out_channels)
        # A scale and a shift for the channels at strides 8 and 16, and at 8 on the way up.
        self.steered = [middle, deep, middle]
        self.steer = nn.Linear(guide_channels, 2 * sum(self.steered))
        nn.init.zeros_(self.steer.weight)
        nn.init.zeros_(self.steer.bias)

    def forward(self, images: Tensor, guide: Tensor) -> Tensor:
        steering = self.steer(guide)[..., None, None].split([2 * n for n in self.steered], 1)

        def steered(features: Tensor, place: int) -> Tensor:
            scale, shift = steering[place].chunk(2, 1)
            return torch.addcmul(shift, features, 1 + scale)

        fine = self.stages[0](self.down[0](self.stem(images).relu_()).relu_())
        middle = self.stages[1](steered(self.down[1](fine), 0).relu_())
        deep = self.stages[2](steered(self.down[2](middle), 1).relu_())
        middle = middle + F.pixel_shuffle(self.up[0](deep), 2)
        middle = self.refine(steered(self.merge[0](middle), 2).relu_())
        fine = fine + F.pixel_shuffle(self.up[1](middle), 2)
        return self.last(self.merge[1](fine).relu_()).relu_()


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = _conv(channels, channels), _conv(channels, channels)
        self.second.weight.data *= 0.2

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.second(self.first(features).relu_())).relu_()


def _conv(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2)
    nn.init.kaiming_normal_(conv.weight, a=0.5)
    nn.init.zeros_(conv.get_parameter("bias"))
    return conv
