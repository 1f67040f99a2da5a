"""Dynamic snake convolution (Qi et al., ICCV 2023), placed as in Rice-SVBDete."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.registry import MODELS

from .yolo_blocks import Bottleneck, Conv


class SnakeConv(nn.Module):
    """A line of taps along one axis, each bent sideways by up to a pixel more than the last."""

    def __init__(self, inputs: int, outputs: int, taps: int, axis: Literal["x", "y"]) -> None:
        super().__init__()
        if taps < 3 or taps % 2 == 0:
            raise UserError(f"taps={taps}: a snake needs an odd number of taps, 3 or more")
        self.axis = axis
        # The centre tap stays fixed, so it has no offset.
        self.offsets = nn.Sequential(
            nn.Conv2d(inputs, taps - 1, 3, padding=1, bias=False),
            nn.BatchNorm2d(taps - 1),
            nn.Tanh(),
        )
        # Input channels run over the map's channels and, within each, over the taps.
        self.mix = nn.Conv2d(inputs * taps, outputs, 1)
        self.norm = nn.GroupNorm(outputs // 4, outputs)

    def sample(self, x: Tensor) -> Tensor:
        """(B, C, H, W) to (B, C · taps, H, W)."""
        # Half precision cannot address a large map to a fraction of a pixel.
        exact = torch.promote_types(x.dtype, torch.float32)
        reach = self.offsets[0].out_channels // 2
        before, after = self.offsets(x).to(exact).split([reach, reach], 1)
        centre = torch.zeros_like(after[:, :1])
        across = torch.cat([before.flip(1).cumsum(1).flip(1), centre, after.cumsum(1)], 1)
        along = torch.arange(-reach, reach + 1, device=x.device, dtype=exact).view(-1, 1, 1)
        along = along.expand_as(across)
        shift_x, shift_y = (along, across) if self.axis == "x" else (across, along)

        batch, _, height, width = x.shape
        columns, rows = (torch.arange(n, device=x.device).to(exact) + 0.5 for n in (width, height))
        grid = torch.stack([(columns + shift_x) / width, (rows[:, None] + shift_y) / height], -1)
        grid = (2 * grid - 1).reshape(batch, -1, width, 2)
        samples = F.grid_sample(x.to(exact), grid, padding_mode="border", align_corners=False)
        return samples.reshape(batch, self.mix.in_channels, height, width).to(x.dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.mix(self.sample(x))))


class SnakeBranches(nn.Module):
    def __init__(self, channels: int, taps: int, keep_plain: bool) -> None:
        super().__init__()
        self.plain = Conv(channels, channels, 3) if keep_plain else None
        self.along_x = SnakeConv(channels, channels, taps, "x")
        self.along_y = SnakeConv(channels, channels, taps, "y")
        self.merge = Conv((2 + keep_plain) * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        branches = [each for each in (self.plain, self.along_x, self.along_y) if each]
        return self.merge(torch.cat([branch(x) for branch in branches], 1))


@MODELS.register_module()
class SnakeBottleneck(Bottleneck):
    """A `unit` for YOLO's blocks, whose second conv is two snakes side by side.

    With `keep_plain` they stand beside the 3×3 conv; without it they replace it.
    """

    def __init__(
        self, channels: int, residual: bool, taps: int = 3, keep_plain: bool = True
    ) -> None:
        super().__init__(channels, channels, residual, SnakeBranches(channels, taps, keep_plain))
