"""ViTDet's backbone (Li et al., ECCV 2022): a plain ViT that mostly attends within windows."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import PatchEmbed, calculate_drop_path_rates, resample_abs_pos_embed_nhwc
from timm.models.vision_transformer_sam import Block
from torch import Tensor, nn

from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS

_PATCH, _HEAD_WIDTH = 16, 64
# Patches a side that ImageNet weights have positions for.
_PRETRAINED_GRID = 14


@MODELS.register_module()
class WindowedViT(StagedModule):
    """A map at stride 16 for each block. The defaults are ViT-B, and timm's ViT weights fit it.

    `global_blocks` count from 1. They keep relative positions for a side of `side` px, and
    interpolate them for any other.
    """

    def __init__(
        self,
        width: int = 768,
        depth: int = 12,
        window: int = 14,
        global_blocks: Sequence[int] = (3, 6, 9, 12),
        side: int = 640,
        drop_path: float = 0.1,
        out_indices: Sequence[int] = (-1,),
        **shared: Any,
    ) -> None:
        super().__init__(out_indices, **shared)
        self.patch_embed = PatchEmbed(None, _PATCH, embed_dim=width, output_fmt="NHWC")
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, *[_PRETRAINED_GRID] * 2, width))
        self.blocks = nn.Sequential()
        for number, rate in enumerate(calculate_drop_path_rates(drop_path, depth), 1):
            block = Block(
                width,
                max(width // _HEAD_WIDTH, 1),
                drop_path=rate,
                norm_layer=lambda channels, **_: nn.LayerNorm(channels, eps=1e-6),
                use_rel_pos=True,
                window_size=0 if number in global_blocks else window,
                input_size=(side // _PATCH,) * 2,
            )
            self.blocks.append(block)
        self.freeze([self.patch_embed, self.pos_embed], *([block] for block in self.blocks))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens = self.patch_embed(images)
        tokens = tokens + resample_abs_pos_embed_nhwc(self.pos_embed, list(tokens.shape[1:3]))
        maps = []
        for block in self.blocks:
            tokens = block(tokens)
            maps.append(tokens.permute(0, 3, 1, 2))
        return tuple(maps)

    def _load_from_state_dict(self, weights: dict, prefix: str, *args: Any) -> None:
        if weights.pop(f"{prefix}cls_token", None) is not None:
            # A classifier lists its positions in a row, after that of its class token.
            name = f"{prefix}pos_embed"
            weights[name] = weights[name][:, 1:].reshape(self.pos_embed.shape)
        super()._load_from_state_dict(weights, prefix, *args)
