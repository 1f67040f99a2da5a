"""Batched augmentations that move pixels and boxes together."""

import math

import torch
import torch.nn.functional as F
from mmengine.logging import MessageHub
from torch import Tensor, nn

from mmspore.inference.views import PAD_GREY
from mmspore.models.targets import BoxTargets, TwinTargets
from mmspore.models.tensors import constant
from mmspore.registry import MODELS


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """One draw, or one array of `shape`, for each image of the batch."""
    return like.new_empty(len(like), *shape).uniform_(low, high)


@MODELS.register_module()
class BatchTwins(nn.Module):
    """Doubles the batch, so that later augmentations make two views of each image."""

    def forward(self, images: Tensor, targets: BoxTargets) -> tuple[Tensor, BoxTargets]:
        doubled = (torch.cat([part, part]) for part in targets if part is not None)
        return torch.cat([images, images]), TwinTargets(*doubled)


@MODELS.register_module()
class BatchFlip(nn.Module):
    """Mirrors, each with its probability. All three at 0.5 also give every quarter turn."""

    def __init__(self, horizontal: float = 0.5, vertical: float = 0, diagonal: float = 0) -> None:
        super().__init__()
        self.horizontal, self.vertical, self.diagonal = horizontal, vertical, diagonal

    def forward(self, images: Tensor, targets: BoxTargets) -> tuple[Tensor, BoxTargets]:
        height, width = images.shape[2:]
        boxes = targets.boxes
        for mirror in ("horizontal", "vertical", "diagonal"):
            chance = getattr(self, mirror)
            if not chance or (mirror == "diagonal" and height != width):
                continue
            x0, y0, x1, y1 = boxes.unbind(-1)
            if mirror == "horizontal":
                mirrored, corners = images.flip(3), (width - x1, y0, width - x0, y1)
            elif mirror == "vertical":
                mirrored, corners = images.flip(2), (x0, height - y1, x1, height - y0)
            else:
                mirrored, corners = images.transpose(2, 3), (y0, x0, y1, x1)
            chosen = uniform(images, 0, 1, 1, 1) < chance
            images = torch.where(~chosen[..., None], images, mirrored)
            boxes = torch.where(chosen, torch.stack(corners, -1), boxes)
        return images, targets._replace(boxes=boxes)


@MODELS.register_module()
class BatchAffine(nn.Module):
    """Random scale, shift (a share of the side) and rotation, optionally over a mosaic.

    For the first `mosaic_until` of the run (0 to 1), each image is tiled with three others of
    the batch, and the view is taken round a random point of the four.
    """

    def __init__(
        self,
        scale: tuple[float, float] = (1, 1),
        shift: float = 0,
        degrees: float = 0,
        mosaic_until: float = 0,
    ) -> None:
        super().__init__()
        self.scale, self.shift, self.degrees = scale, shift, degrees
        self.mosaic_until = mosaic_until

    def forward(self, images: Tensor, targets: BoxTargets) -> tuple[Tensor, BoxTargets]:
        height, width = images.shape[2:]
        size, grey = constant(images, [width, height]), PAD_GREY / 255
        images = images - grey  # sampling pads with zeros
        centre = (size / 2).expand(len(images), 2)
        hub = MessageHub.get_current_instance()
        if hub.get_info("iter", 0) < self.mosaic_until * hub.get_info("max_iters", 1):
            images, targets = _mosaic(images, targets, size)
            centre = size * uniform(images, 0.5, 1.5, 2)

        scale = uniform(images, *self.scale, 1, 1)
        angle = uniform(images, -self.degrees, self.degrees) * math.pi / 180
        cos, sin = angle.cos(), angle.sin()
        # Points are rows: output = (source - centre) @ linear + landing.
        linear = scale * torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2)
        landing = size * uniform(images, 0.5 - self.shift, 0.5 + self.shift, 2)

        # The inverse map, into the -1 to 1 that spans the source, is a sum over columns and rows.
        half = constant(images, [images.shape[3] / 2, images.shape[2] / 2])
        inverse = linear.mT / scale**2 / half
        origin = centre[:, None] / half - 1 - landing[:, None] @ inverse
        columns, rows = (torch.arange(n, device=images.device) + 0.5 for n in (width, height))
        across, down = columns[:, None] * inverse[:, :1] + origin, rows[:, None] * inverse[:, 1:]
        images = F.grid_sample(images, across[:, None] + down[:, :, None], align_corners=False)

        middles = (targets.boxes[..., :2] + targets.boxes[..., 2:]) / 2
        middles = (middles - centre[:, None]) @ linear + landing[:, None]
        # The box of the inscribed ellipse: turning the corners would loosen a spore's box.
        halves = (((targets.boxes[..., 2:] - targets.boxes[..., :2]) / 2) ** 2 @ linear**2).sqrt()
        low, high = (middles - halves).clamp(min=0), torch.minimum(middles + halves, size)
        seen = (high - low).clamp(min=0)
        in_view = (seen.amin(-1) > 2) & (seen.prod(-1) > 0.1 * (2 * halves).prod(-1))
        moved = targets._replace(boxes=torch.cat([low, high], -1), valid=targets.valid & in_view)
        return images + grey, moved


def _mosaic(images: Tensor, targets: BoxTargets, size: Tensor) -> tuple[Tensor, BoxTargets]:
    """Each image at the top left of a 2 × 2 canvas."""
    count, channels, height, width = images.shape
    picks = uniform(images, 0, 1, 4).argsort(0)  # four shuffles of the batch
    picks[:, 0] = torch.arange(count, device=images.device)
    tiles = images[picks.view(count, 2, 2)].permute(0, 3, 1, 4, 2, 5)
    corners = (size * constant(size, [[0, 0], [1, 0], [0, 1], [1, 1]])).repeat(1, 2)
    boxes, labels, valid = (part[picks] for part in targets[:3])
    partial = None if targets.partial is None else targets.partial[picks].any(1)
    tiled = (part.flatten(1, 2) for part in (boxes + corners[:, None], labels, valid))
    return tiles.reshape(count, channels, 2 * height, 2 * width), BoxTargets(*tiled)._replace(
        partial=partial
    )
