"""The anchor-free head of YOLOv8 and YOLO11."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.models.layers.yolo_blocks import Conv
from mmspore.models.layers.yolo_variants import find_variant
from mmspore.models.losses.stock_calls import box_loss, class_losses
from mmspore.models.targets import BoxTargets
from mmspore.models.task_modules.pyramid import Pyramid, flatten_levels
from mmspore.registry import MODELS, TASK_UTILS

# A cell's distance to each side of its box is a distribution over this many whole strides.
BINS = 16

# Class logits and distance logits, a map of each for every level.
Outputs = tuple[list[Tensor], list[Tensor]]


@MODELS.register_module()
class YOLOHead(nn.Module):
    """A box branch and a class branch at each of `strides`.

    `in_channels` are the maps' widths, for a neck other than the variant's own. `loss_bbox` is
    one of our box losses or one of MMDetection's. `loss_cls`, such as its `VarifocalLoss`,
    replaces the cross-entropy.
    """

    def __init__(
        self,
        num_classes: int,
        variant: str | dict,
        strides: Sequence[int] = (8, 16, 32),
        in_channels: Sequence[int] | None = None,
        assigner: dict | None = None,
        loss_bbox: dict | None = None,
        loss_cls: dict | None = None,
        cls_weight: float = 0.5,
        dfl_weight: float = 1.5,
    ) -> None:
        super().__init__()
        design = find_variant(variant)
        widths = in_channels or [design.level_channels(stride) for stride in strides]
        box_width = max(4 * BINS, widths[0] // 4)
        class_width = max(widths[0], min(num_classes, 100))
        class_conv = _separable if design.version == 11 else _plain
        self.strides = tuple(strides)
        self.box_branches, self.class_branches = nn.ModuleDict(), nn.ModuleDict()
        for stride, width in zip(strides, widths, strict=True):
            self.box_branches[str(stride)] = nn.Sequential(
                _plain(width, box_width),
                _plain(box_width, box_width),
                _output(box_width, 4 * BINS, bias=1),
            )
            # Before training, the level expects five objects in an image of 640 × 640.
            prior = 5 / num_classes / (640 / stride) ** 2
            self.class_branches[str(stride)] = nn.Sequential(
                class_conv(width, class_width),
                class_conv(class_width, class_width),
                _output(class_width, num_classes, bias=math.log(prior)),
            )
        self.assigner = TASK_UTILS.build(assigner or dict(type="mmspore.TaskAlignedAssigner"))
        self.loss_bbox = MODELS.build(loss_bbox or dict(type="mmspore.CIoULoss", loss_weight=7.5))
        self.loss_cls = MODELS.build(loss_cls) if loss_cls else None
        self.cls_weight, self.dfl_weight = cls_weight, dfl_weight

    def forward(self, maps: Sequence[Tensor]) -> Outputs:
        if len(maps) != len(self.strides):
            raise UserError(
                f"model.bbox_head.strides names {len(self.strides)} levels, but the neck gives "
                f"{len(maps)}; set the same strides in both"
            )
        levels = dict(zip(self.box_branches, maps, strict=True))
        return (
            [self.class_branches[stride](level) for stride, level in levels.items()],
            [self.box_branches[stride](level) for stride, level in levels.items()],
        )

    def decode(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        logits, distances = map(flatten_levels, outputs)
        pyramid = Pyramid(outputs[0], self.strides)
        return _boxes(distances, pyramid.centres, pyramid.strides), logits.sigmoid()

    def loss(self, outputs: Outputs, targets: BoxTargets) -> dict[str, Tensor]:
        logits, distances = map(flatten_levels, outputs)
        pyramid = Pyramid(outputs[0], self.strides)
        boxes = _boxes(distances.detach(), pyramid.centres, pyramid.strides)
        owner, soft = self.assigner(boxes, logits.detach().sigmoid(), pyramid, targets)
        batch, per_image = soft.shape
        # The recipe sums over images, where MMLab's losses take their mean.
        divisor = soft.sum().clamp(min=1) / batch

        labels = targets.labels.flatten()[owner] * (soft > 0)
        wanted = torch.zeros_like(logits).scatter_(2, labels[..., None], soft[..., None])
        if self.loss_cls:
            classes = class_losses(self.loss_cls, logits, wanted)
        else:
            classes = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum(-1)
        known = targets.known_cells(outputs[0], self.strides)
        classes = torch.where(soft > 0, classes, classes * known).sum()

        # Room for every positive, found without asking the device how many there are.
        room = min(soft.numel(), self.assigner.topk * targets.valid.numel())
        weight, cells = soft.flatten().topk(room, sorted=False)
        distances = distances.flatten(0, 1).index_select(0, cells)
        centres, strides = pyramid.centres[cells % per_image], pyramid.strides[cells % per_image]
        truth = targets.boxes.flatten(0, 1)[owner.flatten()[cells]]
        reach = torch.cat([centres - truth[:, :2], truth[:, 2:] - centres], 1) / strides
        distribution = (weight * _distribution_loss(distances, reach)).sum()
        return dict(
            loss_cls=self.cls_weight * classes / divisor,
            loss_bbox=box_loss(
                self.loss_bbox, _boxes(distances, centres, strides), truth, weight, divisor
            ),
            loss_dfl=self.dfl_weight * distribution / divisor,
        )


def _plain(inputs: int, outputs: int) -> nn.Module:
    return Conv(inputs, outputs, 3)


def _separable(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(Conv(inputs, inputs, 3, groups=inputs), Conv(inputs, outputs))


def _output(inputs: int, outputs: int, bias: float) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 1)
    nn.init.constant_(conv.bias, bias)
    return conv


def _boxes(distances: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """(..., 4 · BINS) logits to (..., 4) boxes in input pixels."""
    chances = distances.reshape(*distances.shape[:-1], 4, BINS).softmax(-1)
    reach = (chances * torch.arange(BINS, device=chances.device).float()).sum(-1) * strides
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


def _distribution_loss(distances: Tensor, reach: Tensor) -> Tensor:
    """(N,) cross-entropy on the two bins round each true distance (N, 4), averaged over sides."""
    bins = torch.arange(BINS, device=reach.device)
    shares = (1 - (reach.clamp(0, BINS - 1.01)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * distances.view(-1, 4, BINS).log_softmax(-1)).sum(-1).mean(-1)
