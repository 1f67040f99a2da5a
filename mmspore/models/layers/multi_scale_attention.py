"""Efficient multi-scale attention, or EMA (Ouyang et al., ICASSP 2023)."""

import torch
from torch import Tensor, nn

from mmspore.registry import MODELS

from .yolo_blocks import Bottleneck, Conv


@MODELS.register_module()
class EMAttention(nn.Module):
    """Gates each of `groups` groups of channels by position. The groups share their weights."""

    def __init__(self, channels: int, groups: int = 8) -> None:
        super().__init__()
        self.width = channels // groups
        self.strips = nn.Conv2d(self.width, self.width, 1)
        self.norm = nn.GroupNorm(self.width, self.width)
        self.local = nn.Conv2d(self.width, self.width, 3, padding=1)

    def forward(self, level: Tensor) -> Tensor:
        x = level.reshape(-1, self.width, *level.shape[2:])
        by_row, by_column = (self.strips(x.mean(axis, keepdim=True)).sigmoid() for axis in (3, 2))
        gated, local = self.norm(x * by_row * by_column), self.local(x)
        gate = _weighted_by(gated, local) + _weighted_by(local, gated)
        return (x * gate.sigmoid()).reshape_as(level)


def _weighted_by(branch: Tensor, other: Tensor) -> Tensor:
    """One map from the channels of `branch`, by the softmax of the means of `other`'s."""
    return torch.sum(branch * other.mean((2, 3), keepdim=True).softmax(1), 1, keepdim=True)


@MODELS.register_module()
class EMABottleneck(Bottleneck):
    """A `unit` for YOLO's blocks, whose two convs end in `EMAttention`."""

    def __init__(self, channels: int, residual: bool, groups: int = 8) -> None:
        second = nn.Sequential(Conv(channels, channels, 3), EMAttention(channels, groups))
        super().__init__(channels, channels, residual, second)
