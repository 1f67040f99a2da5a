"""UniFormer (Li et al., ICLR 2022): convolution on fine maps, self-attention on coarse ones."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import Attention, DropPath, LayerNorm2d, Mlp
from torch import Tensor, nn

from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS

_PATCHES = (4, 2, 2, 2)
_LOCAL_STAGES = 2
_HEAD_WIDTH = 64


def _depthwise(width: int, kernel: int) -> nn.Module:
    return nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)


class UniFormerBlock(nn.Module):
    """Three residual steps: a position conv, a mixer and an MLP."""

    def __init__(self, width: int, local: bool, drop_path: float) -> None:
        super().__init__()
        self.local = local
        self.position = _depthwise(width, 3)
        if local:
            mixer = [nn.Conv2d(width, width, 1), _depthwise(width, 5), nn.Conv2d(width, width, 1)]
        else:
            mixer = [Attention(width, max(width // _HEAD_WIDTH, 1), qkv_bias=True)]
        norm = nn.BatchNorm2d if local else nn.LayerNorm
        self.mixer = nn.Sequential(norm(width), *mixer, DropPath(drop_path))
        mlp = Mlp(width, 4 * width, use_conv=local)
        self.mlp = nn.Sequential(norm(width), mlp, DropPath(drop_path))

    def forward(self, level: Tensor) -> Tensor:
        level = level + self.position(level)
        x = level if self.local else level.flatten(2).transpose(1, 2)
        x = x + self.mixer(x)
        x = x + self.mlp(x)
        return x if self.local else x.transpose(1, 2).reshape(level.shape)


@MODELS.register_module()
class UniFormer(StagedModule):
    """Maps at strides 4 to 32. The defaults are size S; `drop_path` is the last block's."""

    def __init__(
        self,
        depths: Sequence[int] = (3, 4, 8, 3),
        widths: Sequence[int] = (64, 128, 320, 512),
        drop_path: float = 0.2,
        out_indices: Sequence[int] = (3,),
        **shared: Any,
    ) -> None:
        super().__init__(out_indices, **shared)
        rates = iter(torch.linspace(0, drop_path, sum(depths), device="cpu").tolist())
        self.stages, inputs = nn.Sequential(), 3
        for index, (patch, width, depth) in enumerate(zip(_PATCHES, widths, depths, strict=True)):
            local = index < _LOCAL_STAGES
            blocks = [UniFormerBlock(width, local, next(rates)) for _ in range(depth)]
            embed = nn.Conv2d(inputs, width, patch, stride=patch)
            self.stages.append(nn.Sequential(embed, LayerNorm2d(width), *blocks))
            inputs = width
        self.norm = LayerNorm2d(inputs)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02)
                nn.init.zeros_(module.bias)
        self.freeze(self.stages[0][:2], *self.stages[:-1], [self.stages[-1], self.norm])

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [images]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return (*maps[1:-1], self.norm(maps[-1]))
