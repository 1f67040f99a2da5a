"""The compact detector's head: one peak a spore, whatever its class."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmspore.models.losses.stock_calls import box_loss
from mmspore.models.targets import BoxTargets, TwinTargets
from mmspore.models.tensors import aligned_iou, constant
from mmspore.registry import MODELS

from .cells import cell_centres, nearest_cells, peaks, read_cells


@MODELS.register_module()
class CentreHead(BaseModule):
    """A class-free centre heatmap, with class logits and a box at each cell of the finest map.

    Finding a spore and calling it germinated are scored apart, so a doubtful call does not make
    two spores. All four cells round a centre may fire: a spore that lies on a cell border then
    scores as high as one that does not. After `BatchTwins`, the two views of a spore are also
    drawn towards one call. `loss_bbox` replaces GIoU, and is given boxes in cells.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        stride: int = 8,
        class_weight: float = 2.0,
        box_weight: float = 2.0,
        twin_weight: float = 3.0,
        loss_bbox: dict | None = None,
    ) -> None:
        super().__init__()
        self.loss_bbox = MODELS.build(loss_bbox) if loss_bbox else None
        self.stride, self.class_weight, self.box_weight = stride, class_weight, box_weight
        self.twin_weight = twin_weight
        self.centre = nn.Conv2d(in_channels, 1, 1)
        self.classify = nn.Conv2d(in_channels, num_classes, 1)
        self.box = nn.Conv2d(in_channels, 4, 1)  # centre offset and log size, in cells
        for layer in (self.centre, self.classify, self.box):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.centre.bias, math.log(0.02))
        nn.init.constant_(self.box.bias[2:], math.log(4))

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(layer(maps[0]).float() for layer in (self.centre, self.classify, self.box))

    def decode(self, outputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        centre, classes, box = outputs
        # A cell beside a peak may hold the next spore of a clump, so it is only marked down.
        scores = centre.sigmoid() * (0.7 + 0.3 * peaks(centre)) * classes.softmax(1)
        boxes = _corners(cell_centres(box) + box[:, :2], box[:, 2:].clamp(max=8).exp(), dim=1)
        return (self.stride * boxes).flatten(2).transpose(1, 2), scores.flatten(2).transpose(1, 2)

    def loss(self, outputs: tuple[Tensor, ...], targets: BoxTargets) -> dict[str, Tensor]:
        centre, classes, box = outputs
        low, high = (targets.boxes / self.stride).chunk(2, dim=-1)
        middles, sizes = (low + high) / 2, (high - low).clamp(min=0.1)
        cells, shares, offsets = nearest_cells(middles, centre)
        valid = targets.valid[..., None].float()
        objects = valid.sum().clamp(min=1)

        at_centres = read_cells(centre, cells)[..., 0]
        missed = -F.logsigmoid(at_centres) * (1 - at_centres.sigmoid()) * shares * valid
        background = _background(centre, middles, sizes, cells, valid)
        spurious = (-F.logsigmoid(-centre) * centre.sigmoid() * background).flatten(1)
        spurious = spurious * targets.known_cells([centre], [self.stride])

        # Any of the four cells may turn out to be the peak, so each learns the class and box.
        weights = (shares + 0.25) / 2 * valid / objects
        labels = targets.labels[..., None].expand_as(cells)
        logits = read_cells(classes, cells)
        wrong = F.cross_entropy(logits.movedim(-1, 1), labels, reduction="none")
        # At the edge of a crop, the tube that decides the class may be out of view.
        room = torch.minimum(low, constant(high, [centre.shape[3], centre.shape[2]]) - high)
        wrong = wrong * torch.where(room.amin(-1, keepdim=True) > 0.5, 1, 0.1)
        found = read_cells(box, cells)
        boxes = _corners(found[..., :2], found[..., 2:].clamp(max=8).exp(), dim=-1)
        truth = _corners(offsets, sizes[:, :, None], dim=-1)
        if self.loss_bbox:
            misplaced = box_loss(self.loss_bbox, boxes, truth, weights, 1.0)
        else:
            misplaced = ((1 - aligned_iou(boxes, truth, generalised=True)) * weights).sum()
        losses = dict(
            loss_centre=(missed.sum() + spurious.sum()) / objects,
            loss_class=self.class_weight * (wrong * weights).sum(),
            loss_box=self.box_weight * misplaced,
        )
        if isinstance(targets, TwinTargets):
            calls = (logits * shares[..., None]).sum(2)
            losses["loss_twins"] = self.twin_weight * _disagreement(calls, targets.valid)
        return losses


def _disagreement(logits: Tensor, valid: Tensor) -> Tensor:
    """Mean symmetric KL divergence between the halves of (B, M, C) `logits`."""
    first, second = logits.log_softmax(-1).chunk(2)
    in_both = torch.logical_and(*valid.chunk(2))
    divergence = ((first.exp() - second.exp()) * (first - second)).sum(-1)
    return (divergence * in_both).sum() / in_both.sum().clamp(min=1)


def _corners(middles: Tensor, sizes: Tensor, dim: int) -> Tensor:
    return torch.cat([middles - sizes / 2, middles + sizes / 2], dim)


def _background(
    centre: Tensor, middles: Tensor, sizes: Tensor, cells: Tensor, valid: Tensor
) -> Tensor:
    """(B, 1, H, W) how much each cell counts as background: less near a centre, 0 beside it."""
    spread = (sizes / 6).clamp(min=0.5)
    across, down = (
        torch.arange(centre.shape[3 - axis], device=centre.device) + 0.5 - middles[..., axis, None]
        for axis in (0, 1)
    )
    across = torch.exp(-0.5 * (across / spread[..., :1]) ** 2)
    down = torch.exp(-0.5 * (down / spread[..., 1:]) ** 2) * valid
    nearness = (down.mT @ across).flatten(1)
    nearness = nearness.scatter_add(1, cells.flatten(1), valid.expand_as(cells).flatten(1))
    return ((1 - nearness.clamp(max=1)) ** 2).view_as(centre)
