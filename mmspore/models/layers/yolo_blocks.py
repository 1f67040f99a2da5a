"""The blocks of YOLOv8 and YOLO11, written from their published description."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conv(nn.Sequential):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        activate: bool = True,
    ) -> None:
        super().__init__()
        padding = kernel // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.act = nn.SiLU(inplace=True) if activate else nn.Identity()


class Bottleneck(nn.Module):
    """Two 3×3 Convs, unless `second` replaces the last."""

    def __init__(
        self, channels: int, hidden: int, residual: bool, second: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.first = Conv(channels, hidden, 3)
        self.second = second or Conv(hidden, channels, 3)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        change = self.second(self.first(x))
        return x + change if self.residual else change


class C2f(nn.Module):
    """Two halves, a chain of units from the second, and a merge of every map on the way."""

    def __init__(self, inputs: int, outputs: int, half: int, units: Sequence[nn.Module]) -> None:
        super().__init__()
        self.enter = Conv(inputs, 2 * half)
        self.units = nn.ModuleList(units)
        self.merge = Conv((2 + len(units)) * half, outputs)
        self.half_width = half

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        x = maps[0][:, self.half_width :]
        for unit in self.units:
            x = unit(x)
            maps.append(x)
        return self.merge(torch.cat(maps, 1))


class C3k(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.enter = Conv(channels, half)
        self.bypass = Conv(channels, half)
        self.units = nn.Sequential(*(Bottleneck(half, half, residual=True) for _ in range(2)))
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.units(self.enter(x)), self.bypass(x)], 1))


class SPPF(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = Conv(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.merge = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(self.pool(maps[-1]))
        return self.merge(torch.cat(maps, 1))


class PositionAttention(nn.Module):
    """Self-attention over the map, plus a depthwise conv of the values that tells position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = max(channels // 64, 1)
        value = channels // self.heads
        self.widths = [value // 2, value // 2, value]  # of a head's queries, keys and values
        self.qkv = Conv(channels, 2 * channels, activate=False)
        self.position = Conv(channels, channels, 3, groups=channels, activate=False)
        self.project = Conv(channels, channels, activate=False)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.qkv(x).reshape(x.shape[0], self.heads, sum(self.widths), -1).transpose(2, 3)
        queries, keys, values = tokens.split(self.widths, 3)
        attended = F.scaled_dot_product_attention(queries, keys, values)
        attended, values = (part.transpose(2, 3).reshape(x.shape) for part in (attended, values))
        return self.project(attended + self.position(values))


class AttentionBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = PositionAttention(channels)
        self.ffn = nn.Sequential(
            Conv(channels, 2 * channels), Conv(2 * channels, channels, activate=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        return x + self.ffn(x)


class C2PSA(nn.Module):
    def __init__(self, channels: int, repeats: int) -> None:
        super().__init__()
        self.half_width = channels // 2
        self.enter = Conv(channels, channels)
        self.units = nn.Sequential(*(AttentionBlock(self.half_width) for _ in range(repeats)))
        self.merge = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = self.enter(x).split([self.half_width] * 2, 1)
        return self.merge(torch.cat([kept, self.units(attended)], 1))
