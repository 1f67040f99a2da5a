"""The neck of ASF-YOLO (Kang et al., Image and Vision Computing 2024), ported to YOLOv8."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import EcaModule
from timm.layers.coord_attn import CoordAttn
from torch import Tensor, nn

from mmspore.models.layers.yolo_blocks import Conv
from mmspore.models.layers.yolo_variants import find_variant
from mmspore.registry import MODELS

from .yolo import YOLONeck, upsample


@MODELS.register_module()
class TripleJoin(nn.Module):
    """Three neighbouring maps, brought to the width and size of the middle one."""

    def __init__(self, finer: int, same: int, coarser: int) -> None:
        super().__init__()
        self.from_finer, self.from_coarser = Conv(finer, same), Conv(coarser, same)
        self.channels = 3 * same

    def forward(self, finer: Tensor, same: Tensor, coarser: Tensor) -> Tensor:
        finer = self.from_finer(finer)
        pooled = F.max_pool2d(finer, 2) + F.avg_pool2d(finer, 2)
        return torch.cat([pooled, same, upsample(self.from_coarser(coarser))], 1)


class ScaleSequence(nn.Module):
    """The strongest response over all scales, at the size of the finest map."""

    def __init__(self, widths: Sequence[int], channels: int) -> None:
        super().__init__()
        self.project = nn.ModuleList(
            Conv(width, channels) if index or width != channels else nn.Identity()
            for index, width in enumerate(widths)
        )
        self.mix = nn.Sequential(
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
            nn.LeakyReLU(0.1),
        )

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        scales = [upsample(project(maps[i]), 2**i) for i, project in enumerate(self.project)]
        # A 1×1×1 conv and its norm treat scales as they treat images, so 2-D layers serve.
        return torch.stack(self.mix(torch.cat(scales)).chunk(len(scales))).amax(0)


@MODELS.register_module()
class ASFNeck(YOLONeck):
    """`YOLONeck` with three-way joins, whose finest output also draws on the scale sequence."""

    def __init__(self, variant: str | dict, reduction: int = 16, **shared: Any) -> None:
        super().__init__(variant, join=dict(type="mmspore.TripleJoin"), **shared)
        channels = find_variant(variant).level_channels(self.strides[0])
        self.sequence = ScaleSequence([self.in_channels[s] for s in self.strides], channels)
        self.by_channel = EcaModule(channels)
        self.by_position = CoordAttn(channels, rd_ratio=1 / reduction, se_factor=1)
        self.freeze()

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        finest, *coarser = super().forward(maps)
        sequence = self.sequence(maps[-len(self.strides) :])
        return (self.by_position(self.by_channel(finest) + sequence), *coarser)
