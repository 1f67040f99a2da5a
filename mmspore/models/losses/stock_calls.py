"""Calling a loss that a config names, in the way that all of MMDetection's accept."""

from torch import Tensor, nn


def class_losses(loss: nn.Module, logits: Tensor, wanted: Tensor) -> Tensor:
    """(...,) sums over the classes, of a sigmoid loss on (..., C) logits and targets."""
    each = loss(logits.flatten(0, -2), wanted.flatten(0, -2), reduction_override="none")
    return each.view(*logits.shape[:-1], -1).sum(-1)


def box_loss(
    loss: nn.Module, boxes: Tensor, truth: Tensor, weight: Tensor, divisor: Tensor | float
) -> Tensor:
    """The sum over (..., 4) boxes, each with its `weight`, over `divisor`."""
    boxes, truth = boxes.reshape(-1, 4), truth.expand_as(boxes).reshape(-1, 4)
    return loss(boxes, truth, weight.reshape(-1, 1).expand(-1, 4), avg_factor=divisor)
