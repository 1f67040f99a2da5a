"""Anchors matched to objects by IoU, for a whole batch at once."""

import torch
from torch import Tensor

from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import aligned_iou

from .pyramid import Pyramid, group_winners


@torch.no_grad()
def match_anchors(
    sizes: Tensor, pyramid: Pyramid, targets: BoxTargets, positive_iou: float
) -> tuple[Tensor, Tensor]:
    """Each anchor's object, as an index into the flattened targets, and whether it has one.

    `sizes` (K, A, 2) are the widths and heights of the anchors on each cell; both results are
    (B, K, A). Positives are the anchors at `positive_iou` (at least 0.5, which puts their centres
    inside the object), and each object's best anchor.
    """
    per_image, per_cell = sizes.shape[:2]
    objects, cells, real = pyramid.pairs(targets, nearest=True)
    centres, halves = pyramid.centres[cells % per_image, None], sizes[cells % per_image] / 2
    truth = targets.boxes.flatten(0, 1)[objects, None]
    anchors = torch.cat([centres - halves, centres + halves], -1)
    iou = aligned_iou(anchors, truth) * real[:, None]

    # A small box fits whole in many anchors, which tie. The most central is then the best.
    off_centre = ((centres - (truth[..., :2] + truth[..., 2:]) / 2).abs() / halves).sum(-1)
    merit = (iou * (1 - 1e-3 * off_centre)).flatten()
    objects = objects.repeat_interleave(per_cell)
    _, best = group_winners(merit, objects, targets.valid.numel())
    is_best = (best[objects] == torch.arange(len(merit), device=merit.device)) & (merit > 0)

    # An object's best anchor outranks any plain match with another object.
    iou = iou.flatten()
    claim = torch.where(is_best, 1 + iou, iou * (iou >= positive_iou))
    slots = cells[:, None] * per_cell + torch.arange(per_cell, device=cells.device)
    grid = torch.Size((len(targets.valid), per_image, per_cell))
    claim, winner = group_winners(claim, slots.flatten(), grid.numel())
    return objects[winner].view(grid), (claim > 0).view(grid)
