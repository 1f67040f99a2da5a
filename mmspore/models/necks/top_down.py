"""The compact models' neck."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmcv.cnn import ConvModule, DepthwiseSeparableConvModule
from torch import Tensor, nn

from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


@MODELS.register_module()
class TopDownNeck(StagedModule):
    """Folds maps, given finest first, into one at the finest stride.

    `channels` and `convs` are the width and the number of convolutions at each level but the
    coarsest. `separable` makes them depthwise 5 × 5 pairs in place of plain 3 × 3.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: Sequence[int],
        convs: Sequence[int],
        separable: bool = False,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        norm = dict(type="BN")
        block, kernel = (DepthwiseSeparableConvModule, 5) if separable else (ConvModule, 3)
        self.levels = nn.ModuleList()
        above = [*channels[1:], in_channels[-1]]
        for side, top, width, count in zip(in_channels[:-1], above, channels, convs, strict=True):
            mix = [
                block(width, width, kernel, padding=kernel // 2, norm_cfg=norm)
                for _ in range(count)
            ]
            level = dict(
                side=ConvModule(side, width, 1, norm_cfg=norm, act_cfg=None),
                top=ConvModule(top, width, 1, norm_cfg=norm, act_cfg=None),
                mix=nn.Sequential(*mix),
            )
            self.levels.append(nn.ModuleDict(level))
        self.freeze()

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor]:
        merged = maps[-1]
        for level, finer in reversed(list(zip(self.levels, maps[:-1], strict=True))):
            merged = F.interpolate(level.top(merged), scale_factor=2) + level.side(finer)
            merged = level.mix(merged.relu())
        return (merged,)
