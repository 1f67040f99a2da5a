"""The convolutional block attention module (Woo et al., ECCV 2018)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


@MODELS.register_module()
class CBAM(StagedModule):
    """Gates the backbone's last map by channel, then by position."""

    def __init__(
        self, in_channels: int, reduction: int = 16, kernel_size: int = 7, **shared: Any
    ) -> None:
        super().__init__(**shared)
        hidden = max(in_channels // reduction, 1)
        self.channel = nn.Sequential(
            nn.Linear(in_channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, in_channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, kernel_size, padding=kernel_size // 2, bias=False)
        self.freeze()

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor]:
        x = maps[-1]
        by_channel = self.channel(x.mean((2, 3))) + self.channel(x.amax((2, 3)))
        x = x * by_channel.sigmoid()[:, :, None, None]
        return (x * self.spatial(torch.stack([x.mean(1), x.amax(1)], 1)).sigmoid(),)
