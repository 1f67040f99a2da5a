"""EfficientDet's anchor head (Tan et al., CVPR 2020)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import bias_init_with_prob
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from mmspore.models.layers.separable import SeparableConv, batch_norm
from mmspore.models.losses.stock_calls import box_loss, class_losses
from mmspore.models.targets import BoxTargets
from mmspore.models.task_modules.anchors import match_anchors
from mmspore.models.task_modules.pyramid import Pyramid, flatten_levels
from mmspore.registry import MODELS

STRIDES = (8, 16, 32, 64, 128)
_CLASS_PRIOR = 0.01
_POSITIVE_IOU = 0.5
# Keeps a wild size delta from overflowing: a box is at most 64 times its anchor.
_MAX_LOG_GROWTH = math.log(64)

# Class logits and box deltas, a map of each for every level. Channels run over anchors and,
# within each, over classes or over x, y, width and height.
Outputs = tuple[list[Tensor], list[Tensor]]


class Tower(nn.Module):
    """The levels share convolutions, and each has its own normalisation."""

    def __init__(
        self, channels: int, outputs: int, depth: int, bias: float, bn_momentum: float
    ) -> None:
        super().__init__()
        self.convs = nn.ModuleList(SeparableConv(channels, channels) for _ in range(depth))
        self.norms = nn.ModuleList(
            nn.ModuleList(batch_norm(channels, bn_momentum) for _ in range(depth)) for _ in STRIDES
        )
        self.output = SeparableConv(channels, outputs)
        nn.init.constant_(self.output.pointwise.bias, bias)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        results = []
        for level, norms in zip(maps, self.norms, strict=True):
            for conv, norm in zip(self.convs, norms, strict=True):
                level = F.silu(norm(conv(level)))
            results.append(self.output(level))
        return results


@MODELS.register_module()
class EfficientDetHead(nn.Module):
    """Nine anchors a cell, the smallest `anchor_scale` strides wide; focal and Huber losses.

    `loss_cls` and `loss_bbox` replace those. The second is then given boxes, in pixels.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int = 64,
        depth: int = 3,
        anchor_scale: float = 4.0,
        focal_alpha: float = 0.25,
        focal_gamma: float = 1.5,
        huber_delta: float = 0.1,
        cls_weight: float = 1.0,
        bbox_weight: float = 50.0,
        bn_momentum: float = 0.01,
        loss_cls: dict | None = None,
        loss_bbox: dict | None = None,
    ) -> None:
        super().__init__()
        self.loss_cls = MODELS.build(loss_cls) if loss_cls else None
        self.loss_bbox = MODELS.build(loss_bbox) if loss_bbox else None
        sides = anchor_scale * 2 ** (torch.arange(3) / 3)
        stretches = torch.tensor([[2, 0.5], [1, 1], [0.5, 2]]).sqrt()
        shapes = (sides[:, None, None] * stretches).view(-1, 2)
        self.register_buffer("shapes", shapes, persistent=False)
        prior = bias_init_with_prob(_CLASS_PRIOR)
        self.class_tower = Tower(in_channels, len(shapes) * num_classes, depth, prior, bn_momentum)
        self.box_tower = Tower(in_channels, len(shapes) * 4, depth, 0, bn_momentum)
        self.focal, self.huber_delta = (focal_alpha, focal_gamma), huber_delta
        self.cls_weight, self.bbox_weight = cls_weight, bbox_weight

    def forward(self, maps: Sequence[Tensor]) -> Outputs:
        return self.class_tower(maps), self.box_tower(maps)

    def _by_anchor(self, outputs: Outputs) -> tuple[Tensor, Tensor, Pyramid, Tensor]:
        """Logits (B, K, A, C), deltas (B, K, A, 4), the cells, and anchor sizes (K, A, 2)."""
        logits, deltas = (
            cells.reshape(*cells.shape[:2], self.shapes.shape[0], -1)
            for cells in map(flatten_levels, outputs)
        )
        pyramid = Pyramid(outputs[0], STRIDES)
        return logits, deltas, pyramid, pyramid.strides[:, None] * self.shapes

    def decode(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        logits, deltas, pyramid, sizes = self._by_anchor(outputs)
        centres = pyramid.centres[:, None] + deltas[..., :2] * sizes
        halves = deltas[..., 2:].clamp(max=_MAX_LOG_GROWTH).exp() * sizes / 2
        boxes = torch.cat([centres - halves, centres + halves], -1)
        return boxes.flatten(1, 2), logits.sigmoid().flatten(1, 2)

    def loss(self, outputs: Outputs, targets: BoxTargets) -> dict[str, Tensor]:
        logits, deltas, pyramid, sizes = self._by_anchor(outputs)
        owner, positive = match_anchors(sizes, pyramid, targets, _POSITIVE_IOU)
        positives, positive = positive.sum().clamp(min=1), positive[..., None]

        classes = torch.arange(logits.shape[-1], device=logits.device)
        wanted = (targets.labels.flatten()[owner, None] == classes) & positive
        if self.loss_cls:
            wrong = class_losses(self.loss_cls, logits, wanted.float())
        else:
            wrong = sigmoid_focal_loss(logits, wanted.float(), *self.focal).sum(-1)
        background = (wrong * ~positive[..., 0]).sum(-1) * targets.known_cells(outputs[0], STRIDES)
        loss_cls = (
            self.cls_weight * (background.sum() + (wrong * positive[..., 0]).sum()) / positives
        )

        truth = targets.boxes.flatten(0, 1)[owner]
        if self.loss_bbox:
            boxes = self.decode(outputs)[0].view_as(truth)
            loss_bbox = box_loss(self.loss_bbox, boxes, truth, positive.float(), positives)
            return dict(loss_cls=loss_cls, loss_bbox=loss_bbox)
        low, high = truth.split(2, -1)
        shift = ((low + high) / 2 - pyramid.centres[:, None]) / sizes
        growth = ((high - low).clamp(min=1e-3) / sizes).log()
        coded = torch.cat([shift, growth], -1)
        huber = F.huber_loss(deltas, coded, reduction="none", delta=self.huber_delta)
        loss_bbox = self.bbox_weight * (huber * positive).sum() / (4 * positives)
        return dict(loss_cls=loss_cls, loss_bbox=loss_bbox)
