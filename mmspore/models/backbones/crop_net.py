"""The compact keypoint model's backbone."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmdet.models.backbones.resnet import BasicBlock
from torch import Tensor, nn

from mmspore.models.narrowing import narrow
from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


@MODELS.register_module()
class CropNet(StagedModule):
    """Plain convolutions, which a CPU trains far faster than depthwise ones, for spore crops.

    A crop holds several spores, and the one to measure is in its middle. A convolution cannot
    tell where that is, so a fourth input channel marks it. Returns maps from stride 4 on.
    `narrow_to` gives the named convolutions fewer output channels.
    """

    def __init__(
        self,
        channels: Sequence[int] = (16, 24, 48, 64),
        blocks: Sequence[int] = (0, 0, 1, 1),
        narrow_to: Mapping[str, int] | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvModule(before, width, 3, stride=2, padding=1, norm_cfg=dict(type="BN")),
                *(BasicBlock(width, width) for _ in range(count)),
            )
            for before, width, count in zip([4, *channels[:-1]], channels, blocks, strict=True)
        )
        self.narrow_to = narrow_to or {}
        narrow(self, self.narrow_to)
        self.freeze(*self.stages)

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        rows, columns = (torch.linspace(-1, 1, n, device=crops.device) for n in crops.shape[2:])
        middle = torch.exp(-5 * (rows[:, None] ** 2 + columns**2).sqrt())
        # Slides differ in brightness and contrast far more than spores differ from the slide.
        crops = crops - crops.mean((2, 3), keepdim=True)
        crops = crops / (4 * crops.abs().mean((1, 2, 3), keepdim=True) + 0.04)
        features = torch.cat([crops, (2 * middle).expand(crops.shape[0], 1, -1, -1)], 1)
        features = features.contiguous(memory_format=torch.channels_last)
        maps = []
        for stage in self.stages:
            features = stage(features)
            maps.append(features)
        return tuple(maps[1:])
