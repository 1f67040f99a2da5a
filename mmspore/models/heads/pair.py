"""The compact keypoint head: both Heads on one map, both Tails on another."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.registry import MODELS

from .cells import cell_centres, nearest_cells, peaks, read_cells
from .locating import LocatingHead


@MODELS.register_module()
class PairHead(LocatingHead):
    """Never numbers the ends, so there is no order to learn, nor to get wrong.

    Each map's two strongest peaks are its points, and Tails go to Heads by the shorter pairing.
    A tube under `least_tube` of the body is the two maps disagreeing, and gets length 0.
    """

    def __init__(self, in_channels: int, stride: int = 4, least_tube: float = 0.06) -> None:
        super().__init__()
        self.stride, self.least_tube = stride, least_tube
        self.points = nn.Conv2d(in_channels, 6, 1)  # a logit and an x, y offset, twice

    def forward(self, feats: Sequence[Tensor]) -> Tensor:
        """(2B, 3, H, W): each crop's Head maps, then its Tail maps."""
        maps = self.points(feats[0]).float()
        return maps.reshape(-1, 3, maps.shape[2], maps.shape[3])

    def keypoint_loss(self, feats: Sequence[Tensor], keypoints: Tensor, weights: Tensor) -> dict:
        maps = self(feats)
        cells, shares, offsets = nearest_cells(keypoints.view(-1, 2, 2) / self.stride, maps)
        weights = weights.view(-1, 2, 1) / weights.sum().clamp(min=1)
        surprise = -maps[:, 0].flatten(1).log_softmax(1).gather(1, cells.flatten(1)).view_as(cells)
        error = (read_cells(maps[:, 1:], cells) - offsets).abs().sum(-1)
        return dict(
            loss_cell=(surprise * shares * weights).sum(),
            loss_offset=(error * (shares + 0.25) * weights).sum(),
        )

    def locate(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self(feats)
        chance = maps[:, 0].flatten(1).softmax(1).view_as(maps[:, :1])
        # A point's chance is spread over neighbouring cells: pool it, and let those cells vote.
        votes = torch.cat([chance, chance * (cell_centres(maps) + maps[:, 1:])], 1)
        votes = 9 * F.avg_pool2d(votes, 3, stride=1, padding=1)
        scores, cells = (votes[:, :1] * peaks(chance)).flatten(1).topk(2)
        chosen = read_cells(votes, cells)
        points = (self.stride * chosen[..., 1:] / chosen[..., :1].clamp(min=1e-20)).reshape(
            -1, 4, 2
        )
        scores = (2 * scores).clamp(max=1).reshape(-1, 4, 1)

        heads, tails = torch.cat([points, scores], -1).chunk(2, dim=1)
        swapped = _distance(heads, tails.flip(1)).sum(1) < _distance(heads, tails).sum(1)
        tails = torch.where(swapped[:, None], tails.flip(1), tails)
        absent = _distance(heads, tails) < self.least_tube * _distance(heads, heads.flip(1))
        located = torch.cat([heads, torch.where(absent, heads, tails)], 1)
        return located[..., :2], located[..., 2]


def _distance(first: Tensor, second: Tensor) -> Tensor:
    return (first - second)[..., :2].square().sum(-1, keepdim=True).sqrt()
