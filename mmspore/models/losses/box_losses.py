"""Losses on aligned x0, y0, x1, y1 boxes, called as MMDetection's IoU losses are."""

import math
from typing import Any

import torch
from mmdet.models.losses.utils import weight_reduce_loss
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.models.tensors import aligned_iou
from mmspore.registry import MODELS

_EPS = 1e-7


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU of (N, 4) boxes. MMDetection's drops the aspect term below an IoU of 0.5, and
    torchvision's waits for the device."""
    iou = aligned_iou(first, second)
    apart, diagonal = _centres_and_hull(first, second)
    slope, other_slope = (
        torch.atan(size[:, 0] / size[:, 1].clamp(min=_EPS))
        for size in (first[:, 2:] - first[:, :2], second[:, 2:] - second[:, :2])
    )
    aspect = (2 / math.pi * (slope - other_slope)) ** 2
    share = (aspect / (1 - iou + aspect).clamp(min=_EPS)).detach()
    return iou - apart / diagonal - share * aspect


def _centres_and_hull(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The squares of the distance between centres, and of the diagonal of a box round both."""
    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    hull = torch.maximum(high, other_high) - torch.minimum(low, other_low)
    apart = (low + high - other_low - other_high) / 2
    return apart.square().sum(-1), hull.square().sum(-1) + _EPS


class BoxLoss(nn.Module):
    """Weights and reduces the (N,) losses that a subclass gives in `each`."""

    def __init__(self, loss_weight: float = 1.0, reduction: str = "mean") -> None:
        super().__init__()
        self.loss_weight, self.reduction = loss_weight, reduction

    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        raise NotImplementedError

    def observe(self, boxes: Tensor, truth: Tensor, weight: Tensor | None) -> None:
        """For a loss that keeps statistics of the boxes that it has seen."""

    def forward(
        self,
        boxes: Tensor,
        truth: Tensor,
        weight: Tensor | None = None,
        avg_factor: Tensor | float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """`weight` is (N,), or (N, 4) as MMDetection's heads give it."""
        if weight is not None and weight.ndim > 1:
            weight = weight.mean(-1)
        if self.training:
            self.observe(boxes.detach(), truth, weight)
        losses, reduction = self.each(boxes, truth), reduction_override or self.reduction
        return self.loss_weight * weight_reduce_loss(losses, weight, reduction, avg_factor)


@MODELS.register_module()
class CIoULoss(BoxLoss):
    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        return 1 - complete_iou(boxes, truth)


@MODELS.register_module()
class PIoULoss(BoxLoss):
    """Powerful-IoU (Liu et al., Neural Networks 2024). `focus` is version 2's λ."""

    def __init__(self, version: int = 2, focus: float = 1.3, **shared: Any) -> None:
        super().__init__(**shared)
        if version not in (1, 2):
            raise UserError(f"PIoULoss version={version!r}: choose 1 or 2")
        self.version, self.focus = version, focus

    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        size = (truth[:, 2:] - truth[:, :2]).clamp(min=_EPS)
        penalty = ((boxes - truth).abs() / size.repeat(1, 2)).mean(-1)
        loss = 2 - aligned_iou(boxes, truth) - torch.exp(-(penalty**2))
        if self.version == 1:
            return loss
        # A weight only: with its gradient, the loss would fall as a poor box gets worse.
        quality = self.focus * torch.exp(-penalty.detach())
        return 3 * quality * torch.exp(-(quality**2)) * loss


@MODELS.register_module()
class WiseIoULoss(BoxLoss):
    """Wise-IoU version 3 (Tong et al., 2023), which learns most from boxes of ordinary quality.

    A box's quality is its 1 - IoU over the running mean of that, which moves by `momentum`.
    """

    running_mean: Tensor

    def __init__(
        self,
        alpha: float = 1.9,
        delta: float = 3.0,
        momentum: float = 0.01,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.alpha, self.delta, self.momentum = alpha, delta, momentum
        self.register_buffer("running_mean", torch.tensor(1.0))

    def observe(self, boxes: Tensor, truth: Tensor, weight: Tensor | None) -> None:
        missed = 1 - aligned_iou(boxes, truth)
        # Boxes of weight 0 are padding.
        counted = torch.ones_like(missed) if weight is None else weight > 0
        change = ((missed - self.running_mean) * counted).sum() / counted.sum().clamp(min=1)
        self.running_mean += self.momentum * change

    def each(self, boxes: Tensor, truth: Tensor) -> Tensor:
        missed = 1 - aligned_iou(boxes, truth)
        outlier = missed.detach() / self.running_mean
        focus = outlier / (self.delta * self.alpha ** (outlier - self.delta))
        apart, diagonal = _centres_and_hull(boxes, truth)
        return focus * torch.exp(apart / diagonal.detach()) * missed
