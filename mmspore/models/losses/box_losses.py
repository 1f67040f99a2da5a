"""Losses on aligned x0, y0, x1, y1 boxes, called as MMDetection's IoU losses are."""

import math

import torch
from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.registry import MODELS

_EPS = 1e-7


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU of (N, 4) boxes. MMDetection's drops the aspect term below an IoU of 0.5, and
    torchvision's waits for the device."""
    iou = bbox_overlaps(first, second, is_aligned=True)
    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    hull = torch.maximum(high, other_high) - torch.minimum(low, other_low)
    apart = (low + high - other_low - other_high) / 2
    slope, other_slope = (
        torch.atan(size[:, 0] / size[:, 1].clamp(min=_EPS))
        for size in (high - low, other_high - other_low)
    )
    aspect = (2 / math.pi * (slope - other_slope)) ** 2
    share = (aspect / (1 - iou + aspect).clamp(min=_EPS)).detach()
    return iou - apart.square().sum(-1) / (hull.square().sum(-1) + _EPS) - share * aspect


class BoxLoss(nn.Module):
    """Weights and reduces the (N,) losses that a subclass gives in `each`."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self,
        boxes: Tensor,
        truth: Tensor,
        weight: Tensor | None = None,
        avg_factor: Tensor | None = None,
    ) -> Tensor:
        losses = self.each(boxes, truth)
        return self.loss_weight * weight_reduce_loss(losses, weight, avg_factor=avg_factor)


@MODELS.register_module()
class CIoULoss(BoxLoss):
    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        return 1 - complete_iou(boxes, truth)


@MODELS.register_module()
class PIoULoss(BoxLoss):
    """Powerful-IoU (Liu et al., Neural Networks 2024). `focus` is version 2's λ."""

    def __init__(self, version: int = 2, focus: float = 1.3, loss_weight: float = 1.0) -> None:
        super().__init__(loss_weight)
        if version not in (1, 2):
            raise UserError(f"PIoULoss version={version!r}: choose 1 or 2")
        self.version, self.focus = version, focus

    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        size = (truth[:, 2:] - truth[:, :2]).clamp(min=_EPS)
        penalty = ((boxes - truth).abs() / size.repeat(1, 2)).mean(-1)
        loss = 2 - bbox_overlaps(boxes, truth, is_aligned=True) - torch.exp(-(penalty**2))
        if self.version == 1:
            return loss
        quality = self.focus * torch.exp(-penalty)
        return 3 * quality * torch.exp(-(quality**2)) * loss
