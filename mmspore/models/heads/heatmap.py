"""Keypoints as Gaussian heatmaps: the Fusarium paper's head without SimCC."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from mmpose.models.losses.heatmap_loss import FocalHeatmapLoss
from torch import Tensor

from mmspore.registry import MODELS

from .deconv import MAP_STRIDE, DeconvHead, log_gaussian

# The logit at which an untrained map starts, since nearly all of it is background.
_FOCAL_PRIOR = -4.6


@MODELS.register_module()
class HeatmapHead(DeconvHead):
    """`sigma` is in cells. A point lies at the top of a parabola through its map's peak."""

    usual_loss: ClassVar[dict] = dict(type="mmpose.KeypointMSELoss", use_target_weight=True)

    def __init__(self, sigma: float = 2.0, **shared: Any) -> None:
        super().__init__(**shared)
        self.sigma = sigma
        # That loss takes probabilities, and knows a point by a target of exactly 1.
        self.focal = any(isinstance(part, FocalHeatmapLoss) for part in self.loss_module.modules())

    def forward(self, feats: Sequence[Tensor]) -> Tensor:
        maps = self.maps(feats[-1]).float()
        return (maps + _FOCAL_PRIOR).sigmoid().clamp(1e-4, 1 - 1e-4) if self.focal else maps

    def encode(self, keypoints: Tensor) -> Tensor:
        x, y = (keypoints / MAP_STRIDE - 0.5).unbind(-1)
        down = log_gaussian(y, self.map_size[0], self.sigma).exp()
        across = log_gaussian(x, self.map_size[1], self.sigma).exp()
        maps = down[..., None] * across[..., None, :]
        return maps / maps.amax((-2, -1), keepdim=True) if self.focal else maps

    def locate(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self(feats)
        height, width = self.map_size
        flat = maps.flatten(2)
        score, cell = flat.max(-1, keepdim=True)
        row = cell // width

        def refined(place: Tensor, cells: int, step: int) -> Tensor:
            inner = ((place > 0) & (place < cells - 1)).long()
            before, after = (flat.gather(2, cell + side * step * inner) for side in (-1, 1))
            return place + 0.5 + (after - before) / (2 * (2 * score - before - after) + 1e-9)

        points = torch.cat([refined(cell - row * width, width, 1), refined(row, height, width)], -1)
        return MAP_STRIDE * points, score[..., 0].clamp(0, 1)
