"""ViTDet's feature pyramid, made from a single map."""

from collections.abc import Sequence
from typing import Any

from timm.layers import LayerNorm2d
from torch import Tensor, nn

from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS

# For the `norm_cfg` of ViTDet's box head.
MODELS.register_module(module=LayerNorm2d)


@MODELS.register_module()
class SimplePyramid(StagedModule):
    """Maps at strides 4, 8, 16, 32 and 64 from the backbone's last, at 16."""

    def __init__(self, in_channels: int, out_channels: int = 256, **shared: Any) -> None:
        super().__init__(**shared)
        half, quarter = in_channels // 2, in_channels // 4
        twice = [_up(in_channels), LayerNorm2d(half), nn.GELU(), _up(half)]
        resamplers = [twice, [_up(in_channels)], [], [nn.MaxPool2d(2)]]
        widths = [quarter, half, in_channels, in_channels]
        self.levels = nn.ModuleList(
            nn.Sequential(
                *resample,
                nn.Conv2d(width, out_channels, 1, bias=False),
                LayerNorm2d(out_channels),
                nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False),
                LayerNorm2d(out_channels),
            )
            for resample, width in zip(resamplers, widths, strict=True)
        )
        self.freeze()

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = [level(maps[-1]) for level in self.levels]
        return (*levels, levels[-1][..., ::2, ::2])


def _up(channels: int) -> nn.Module:
    return nn.ConvTranspose2d(channels, channels // 2, 2, stride=2)
