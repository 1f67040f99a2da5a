"""DiffusionDet's loss: each object learns from the few predicted boxes that suit it best."""

import torch
import torch.nn.functional as F
from mmdet.models.task_modules import FocalLossCost
from mmdet.structures.bbox import bbox_overlaps, bbox_xyxy_to_cxcywh
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

from mmspore.registry import MODELS

# Added to the cost of a box whose centre is outside the object, or near no object at all.
_OUTSIDE, _FAR = 1e2, 1e4


@MODELS.register_module()
class DynamicKLoss(nn.Module):
    """Focal, L1 and GIoU losses, which also serve as the cost of matching.

    An object takes as many boxes as its `topk` best IoUs add up to, and at least one. A box is
    near an object within `centre_radius` times the object's width and height.
    """

    def __init__(
        self,
        cls_weight: float = 2.0,
        l1_weight: float = 5.0,
        giou_weight: float = 2.0,
        topk: int = 5,
        centre_radius: float = 2.5,
    ) -> None:
        super().__init__()
        self.cls_weight, self.l1_weight, self.giou_weight = cls_weight, l1_weight, giou_weight
        self.topk, self.centre_radius = topk, centre_radius

    def forward(
        self, logits: Tensor, boxes: Tensor, truths: list[InstanceData], size: Tensor
    ) -> dict[str, Tensor]:
        """`logits` (B, N, C) and `boxes` (B, N, 4) in pixels; `size` is width, height, twice."""
        wanted, found, true = torch.zeros_like(logits), [], []
        for image, truth in enumerate(truths):
            chosen, owners = self.match(logits[image], boxes[image], truth, size)
            wanted[image, chosen, truth.labels[owners]] = 1
            found.append(boxes[image, chosen])
            true.append(truth.bboxes[owners])
        pairs = torch.cat(found), torch.cat(true)
        matches = max(len(pairs[0]), 1)
        return dict(
            loss_cls=self.cls_weight * sigmoid_focal_loss(logits, wanted).sum() / matches,
            loss_l1=self.l1_weight * (F.l1_loss(*pairs, reduction="none") / size).sum() / matches,
            loss_giou=self.giou_weight * generalized_box_iou_loss(*pairs).sum() / matches,
        )

    @torch.no_grad()
    def match(
        self, logits: Tensor, boxes: Tensor, truth: InstanceData, size: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The indices of one image's matched boxes, and of the object that each belongs to."""
        if not len(truth):
            return truth.labels, truth.labels
        cost = self._cost(logits, boxes, truth, size)  # (boxes, objects)
        most = min(self.topk, len(boxes))
        counts = bbox_overlaps(boxes, truth.bboxes).topk(most, 0).values.sum(0).floor().clamp(min=1)
        taken = torch.arange(most, device=cost.device)[:, None] < counts
        cheapest = cost.topk(most, 0, largest=False).indices
        claimed = torch.zeros_like(cost, dtype=torch.bool).scatter_(0, cheapest, taken)
        chosen, free = claimed.any(1).nonzero()[:, 0], (~claimed.any(1)).nonzero()[:, 0]
        owners = cost.masked_fill(~claimed, torch.inf)[chosen].argmin(1)

        # An object that lost all its boxes to its neighbours takes a free one.
        left = (owners.bincount(minlength=len(truth)) == 0).nonzero()[:, 0]
        rows, columns = linear_sum_assignment(cost[free][:, left].cpu())
        return torch.cat([chosen, free[rows]]), torch.cat([owners, left[columns]])

    def _cost(self, logits: Tensor, boxes: Tensor, truth: InstanceData, size: Tensor) -> Tensor:
        centres, sides = bbox_xyxy_to_cxcywh(truth.bboxes).split(2, -1)
        apart = ((bbox_xyxy_to_cxcywh(boxes)[:, None, :2] - centres).abs() / sides).amax(-1)
        return (
            FocalLossCost(weight=self.cls_weight)(InstanceData(scores=logits), truth)
            + self.l1_weight * torch.cdist(boxes / size, truth.bboxes / size, p=1)
            - self.giou_weight * bbox_overlaps(boxes, truth.bboxes, mode="giou")
            + _OUTSIDE * ~(apart < 0.5)
            + _FAR * ~(apart < self.centre_radius).any(1, keepdim=True)
        )
