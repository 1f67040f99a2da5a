"""The task-aligned assigner (Feng et al., ICCV 2021), as YOLOv8 and YOLO11 use it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mmspore.models.losses.box_losses import complete_iou
from mmspore.models.targets import BoxTargets
from mmspore.registry import TASK_UTILS

from .pyramid import Pyramid, group_maxima, group_winners


@TASK_UTILS.register_module()
@dataclass
class TaskAlignedAssigner:
    """Each object takes the `topk` cells inside it with the best score^alpha · CIoU^beta."""

    topk: int = 10
    alpha: float = 0.5
    beta: float = 6.0

    @torch.no_grad()
    def __call__(
        self, boxes: Tensor, scores: Tensor, pyramid: Pyramid, targets: BoxTargets
    ) -> tuple[Tensor, Tensor]:
        """From the cells' boxes (B, K, 4) and scores (B, K, C), each cell's object, as an index
        into the flattened targets, and its soft target, which is 0 for background. Both (B, K)."""
        objects, cells, real = pyramid.pairs(targets)
        overlap = complete_iou(boxes.flatten(0, 1)[cells], targets.boxes.flatten(0, 1)[objects])
        overlap = torch.where(real & (overlap > 0), overlap, 0)
        score = scores.flatten(0, 1)[cells, targets.labels.flatten()[objects] * real]
        alignment = score**self.alpha * overlap**self.beta

        # Floats that are not negative sort as their bits do, so one sort ranks within objects.
        order = (objects * 2**32 - alignment.view(torch.int32)).argsort()
        cells, overlap, alignment = cells[order], overlap[order], alignment[order]
        rank = torch.arange(len(order), device=order.device) - torch.searchsorted(objects, objects)

        grid = boxes.shape[:2]
        overlap, winner = group_winners(overlap * (rank < self.topk), cells, grid.numel())
        owner, alignment = objects[winner], alignment[winner] * (overlap > 0)
        best_overlap, best_alignment = (
            group_maxima(values, owner, targets.valid.numel())[owner]
            for values in (overlap, alignment)
        )
        soft = alignment / best_alignment.clamp(min=1e-30) * best_overlap
        return owner.view(grid), soft.view(grid)
