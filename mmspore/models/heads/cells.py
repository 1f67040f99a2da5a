"""Points on a grid of cells, for the compact heads. Positions are x, y in cells."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmspore.models.tensors import constant


def nearest_cells(points: Tensor, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The four cells of `maps` round each of (B, N, 2) points.

    Returns their flat indices (B, N, 4), the point's bilinear share of each (B, N, 4), and the
    offset from each cell's centre to the point (B, N, 4, 2).
    """
    height, width = maps.shape[2:]
    cells = (points[:, :, None] - 0.5).floor() + constant(points, [[0, 0], [1, 0], [0, 1], [1, 1]])
    shares = (1 - (points[:, :, None] - cells - 0.5).abs()).prod(-1)
    cells = torch.minimum(cells.clamp(min=0), constant(points, [width - 1, height - 1]))
    return (cells[..., 1] * width + cells[..., 0]).long(), shares, points[:, :, None] - cells - 0.5


def read_cells(maps: Tensor, indices: Tensor) -> Tensor:
    """(B, C, H, W) maps at (B, ...) flat indices, as (B, ..., C)."""
    wanted = indices.flatten(1)[:, None].expand(-1, maps.shape[1], -1)
    values = maps.flatten(2).gather(2, wanted).transpose(1, 2)
    return values.reshape(*indices.shape, maps.shape[1])


def cell_centres(maps: Tensor) -> Tensor:
    """(1, 2, H, W). Built from the maps themselves, so that an export takes any size."""
    ones = torch.ones_like(maps[:1, :1])
    return torch.cat([ones.cumsum(3), ones.cumsum(2)], 1) - 0.5


def peaks(maps: Tensor) -> Tensor:
    """1 where a cell is the highest of its 3 × 3 neighbourhood, else 0."""
    return (maps >= F.max_pool2d(maps, 3, stride=1, padding=1)).to(maps.dtype)
