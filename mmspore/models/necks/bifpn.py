"""EfficientDet's bidirectional feature pyramid (Tan et al., CVPR 2020)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.models.layers.separable import SeparableConv, batch_norm
from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


def _halve(level: Tensor) -> Tensor:
    return F.max_pool2d(level, 3, stride=2, padding=1)


class FusionNode(nn.Module):
    """A learned weighted mean of maps, then a convolution."""

    def __init__(self, inputs: int, channels: int, bn_momentum: float) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.conv = SeparableConv(channels, channels)
        self.bn = batch_norm(channels, bn_momentum)

    def forward(self, *maps: Tensor) -> Tensor:
        weights = self.weights.relu()
        weights = weights / (weights.sum() + 1e-4)
        fused = weights[0] * maps[0]
        for index in range(1, len(maps)):
            fused = fused + weights[index] * maps[index]
        return self.bn(self.conv(F.silu(fused)))


class BiFPNLayer(nn.Module):
    def __init__(self, channels: int, bn_momentum: float) -> None:
        super().__init__()
        # P3 to P6, and P4 to P7.
        self.top_down = nn.ModuleList(FusionNode(2, channels, bn_momentum) for _ in range(4))
        self.bottom_up = nn.ModuleList(FusionNode(n, channels, bn_momentum) for n in (3, 3, 3, 2))

    def forward(self, inputs: Sequence[Tensor], skips: Sequence[Tensor]) -> list[Tensor]:
        """P3 to P7 as the top-down nodes take them, and as the bottom-up nodes do."""
        levels = list(inputs)
        for index in reversed(range(4)):
            above = F.interpolate(levels[index + 1], size=levels[index].shape[2:])
            levels[index] = self.top_down[index](levels[index], above)
        for index, node in enumerate(self.bottom_up, start=1):
            from_above = [levels[index]] if index < 4 else []
            levels[index] = node(skips[index], *from_above, _halve(levels[index - 1]))
        return levels


@MODELS.register_module()
class BiFPN(StagedModule):
    """From the maps at strides 8, 16 and 32 to five at strides 8 to 128."""

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int = 64,
        layers: int = 3,
        bn_momentum: float = 0.01,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)

        def projection(inputs: int) -> nn.Module:
            conv = nn.Conv2d(inputs, out_channels, 1)
            return nn.Sequential(conv, batch_norm(out_channels, bn_momentum))

        self.inputs = nn.ModuleList(map(projection, in_channels))
        self.skips = nn.ModuleList(map(projection, in_channels[1:]))
        self.extra = projection(in_channels[-1])
        self.layers = nn.ModuleList(BiFPNLayer(out_channels, bn_momentum) for _ in range(layers))
        self.freeze()

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = [project(level) for project, level in zip(self.inputs, maps, strict=True)]
        levels.append(_halve(self.extra(maps[-1])))
        levels.append(_halve(levels[-1]))
        skips = levels.copy()
        skips[1:3] = [project(level) for project, level in zip(self.skips, maps[1:], strict=True)]
        for layer in self.layers:
            levels = skips = layer(levels, skips)
        return tuple(levels)
