"""The cells of a feature pyramid, and which of them lie in which box.

Assigners score only those pairs of cell and box. A matrix of every cell against every box would
take gigabytes on a crowded field.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from mmspore.models.targets import BoxTargets

# On an accelerator there is room for this many boxes over every cell of the batch.
_ROOM = 4


class Pairs(NamedTuple):
    """Each (P,), in order of object."""

    # Indices into the batch's flattened (B · M) objects and (B · K) cells.
    objects: Tensor
    cells: Tensor
    # False for padding, whose indices are in range and mean nothing.
    real: Tensor


def flatten_levels(maps: Sequence[Tensor]) -> Tensor:
    """Maps (B, C, H, W) to (B, K, C) in float32, level after level and row after row."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1).float()


class Pyramid:
    """The K cells of `maps`, in the order of `flatten_levels`. Traceable at any size."""

    def __init__(self, maps: Sequence[Tensor], strides: Sequence[int]) -> None:
        self.levels = [(*m.shape[2:], stride) for m, stride in zip(maps, strides, strict=True)]
        centres, sides = [], []
        for height, width, stride in self.levels:
            xs, ys = (torch.arange(n, device=maps[0].device).float() for n in (width, height))
            rows, columns = torch.meshgrid(ys, xs, indexing="ij")
            centres.append((torch.stack([columns, rows], -1).reshape(-1, 2) + 0.5) * stride)
            sides.append(torch.full_like(centres[-1][:, :1], stride))
        # (K, 2) and (K, 1), in input pixels.
        self.centres, self.strides = torch.cat(centres), torch.cat(sides)

    def pairs(self, targets: BoxTargets, nearest: bool = False, room: int | None = None) -> Pairs:
        """Each object with the cells whose centres lie inside it.

        `nearest` adds, at each level, the cell that holds the object's centre. The list has
        `room` entries: it is padded or, under a deep pile of boxes, thinned evenly. By default it
        fits exactly on the CPU; elsewhere counting would stall the device, so its size is fixed.
        """
        batch, count = targets.valid.shape
        per_image = len(self.centres)
        blocks, start = [], 0
        for height, width, stride in self.levels:
            boxes = targets.boxes.flatten(0, 1) / stride
            left, columns = _span(boxes[:, 0], boxes[:, 2], width, nearest)
            top, rows = _span(boxes[:, 1], boxes[:, 3], height, nearest)
            corner = start + top * width + left
            blocks.append(torch.stack([corner, columns, rows, torch.full_like(rows, width)], 1))
            start += height * width
        # One rectangular block of cells for each object and level.
        corner, columns, rows, row_length = torch.stack(blocks, 1).flatten(0, 1).unbind(1)
        sizes = columns * rows * targets.valid.flatten().repeat_interleave(len(self.levels))
        ends = sizes.cumsum(0)
        total = ends[-1]
        if room is None:
            fixed = batch * (_ROOM * per_image + count * len(self.levels))
            room = max(int(total), 1) if total.is_cpu else fixed

        place = torch.arange(room, device=total.device) * total.clamp(min=room) // room
        block = torch.searchsorted(ends, place, right=True).clamp(max=len(ends) - 1)
        within, across = place - (ends - sizes)[block], columns[block].clamp(min=1)
        cells = corner[block] + within // across * row_length[block] + within % across
        objects, real = block // len(self.levels), place < total
        # Padding is spread over the cells, since a GPU scatters to one address in turn.
        cells = torch.where(real, objects // count * per_image + cells, place % (batch * per_image))
        return Pairs(objects, cells, real)


def _span(low: Tensor, high: Tensor, cells: int, nearest: bool) -> tuple[Tensor, Tensor]:
    """The first cell, and the number of cells, with centres strictly between `low` and `high`."""
    first, end = (low + 0.5).floor().clamp(0, cells), (high - 0.5).ceil().clamp(0, cells)
    if nearest:
        middle = ((low + high) / 2).floor().clamp(0, cells - 1)
        first, end = torch.minimum(first, middle), torch.maximum(end, middle + 1)
    return first.long(), (end - first).clamp(min=0).long()


def group_maxima(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """(count,) the greatest of each group's values, and at least 0."""
    return values.new_zeros(count).scatter_reduce_(0, groups, values, "amax")


def group_winners(values: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`group_maxima`, and the index of one value that reaches each (0 where none is above 0)."""
    maxima = group_maxima(values, groups, count)
    indices = torch.arange(len(values), device=values.device)
    wins = (values == maxima[groups]) & (values > 0)
    return maxima, group_maxima(indices * wins, groups, count)
