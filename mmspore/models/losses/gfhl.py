"""GFHL, the Fusarium paper's focal loss on errors and gradients."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from mmdet.models.losses.utils import weight_reduce_loss
from torch import Tensor, nn

from mmspore.registry import MODELS

# Keeps the gradients of roots and fractional powers finite at 0.
_EPS = 1e-12


def _slope(values: Tensor) -> Tensor:
    """The central difference along the last axis, with zeros beyond the ends."""
    padded = F.pad(values, (1, 1))
    return (padded[..., 2:] - padded[..., :-2]) / 2


@MODELS.register_module()
class GFHLoss(nn.Module):
    """Σ (e + g)^γ · e² for each keypoint, with e the error and g the prediction's slope.

    It takes SimCC logits, one (B, K, bins) tensor an axis, whose softmax is the prediction; or
    raw heatmaps (B, K, H, W). `reduction` runs over the (B, K) keypoints.
    """

    def __init__(
        self,
        gamma: float = 2.0,
        reduction: Literal["mean", "sum", "none"] = "mean",
        loss_weight: float = 1.0,
        use_target_weight: bool = True,
    ) -> None:
        super().__init__()
        self.use_target_weight = use_target_weight
        self.gamma, self.reduction, self.loss_weight = gamma, reduction, loss_weight

    def forward(
        self,
        output: Tensor | Sequence[Tensor],
        target: Tensor | Sequence[Tensor],
        weights: Tensor | None = None,
    ) -> Tensor:
        # Fourth powers of small probabilities vanish in half precision.
        if isinstance(output, Tensor):
            maps = output.float()
            slope = (_slope(maps) ** 2 + _slope(maps.mT).mT ** 2 + _EPS).sqrt()
            losses = self._terms(maps, target, slope).sum((-2, -1))
        else:
            axes = zip((logits.float().softmax(-1) for logits in output), target, strict=True)
            sums = [self._terms(p, wanted, _slope(p).abs()).sum(-1) for p, wanted in axes]
            losses = torch.stack(sums).sum(0)
        weights = weights if self.use_target_weight else None
        return self.loss_weight * weight_reduce_loss(losses, weights, self.reduction)

    def _terms(self, prediction: Tensor, target: Tensor, slope: Tensor) -> Tensor:
        error = (prediction - target).abs()
        return (error + slope + _EPS) ** self.gamma * error**2
