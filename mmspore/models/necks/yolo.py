"""The top-down, then bottom-up neck of YOLOv8 and YOLO11."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.models.layers.yolo_blocks import Conv
from mmspore.models.layers.yolo_variants import find_variant
from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS


@MODELS.register_module()
class YOLONeck(StagedModule):
    """Fuses the backbone's last maps, and gives one for each of `strides`.

    Strides (4, 8, 16, 32) give the rice paper's multi-scale feature fusion. `in_channels` are
    the last maps' widths, for a backbone other than the variant's own. Three modules can be named:

    - `unit` replaces the bottlenecks, as in `YOLOBackbone`.
    - `attention`, built with `channels`, follows every block.
    - `join` replaces a top-down concatenation wherever the backbone has a finer map as well. It
      is built with the widths `finer`, `same` and `coarser`, is called with those three maps, and
      states the width of its result in `channels`.
    """

    def __init__(
        self,
        variant: str | dict,
        strides: Sequence[int] = (8, 16, 32),
        in_channels: Sequence[int] | None = None,
        unit: dict | None = None,
        attention: dict | None = None,
        join: dict | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        design = find_variant(variant)
        self.strides = tuple(strides)
        if in_channels:
            self.in_channels = self.by_stride(in_channels)
        else:
            self.in_channels = {stride: design.stage_channels(stride) for stride in (4, *strides)}
        widths = dict(self.in_channels)

        def block(inputs: int, stride: int) -> nn.Module:
            widths[stride] = design.level_channels(stride)
            fuse = design.block(inputs, stride, in_backbone=False, unit=unit)
            if attention:
                return nn.Sequential(fuse, MODELS.build(dict(attention, channels=widths[stride])))
            return fuse

        # Each is keyed by the stride of the map that it gives.
        self.joins, self.top_down, self.down, self.bottom_up = (nn.ModuleDict() for _ in range(4))
        for coarse, fine in pairwise(reversed(strides)):
            joined = widths[coarse] + widths[fine]
            if join and fine // 2 in widths:
                three = dict(finer=widths[fine // 2], same=widths[fine], coarser=widths[coarse])
                self.joins[str(fine)] = MODELS.build(dict(join, **three))
                joined = self.joins[str(fine)].channels
            self.top_down[str(fine)] = block(joined, fine)
        for fine, coarse in pairwise(strides):
            self.down[str(coarse)] = Conv(widths[fine], widths[fine], 3, stride=2)
            self.bottom_up[str(coarse)] = block(widths[fine] + widths[coarse], coarse)
        self.freeze()

    def by_stride(self, per_map: Sequence) -> dict:
        """The last of the backbone's maps has the last stride, and each before it half that."""
        return {self.strides[-1] >> back: item for back, item in enumerate(reversed(per_map))}

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = self.by_stride(maps)
        for coarse, fine in pairwise(reversed(self.strides)):
            if str(fine) in self.joins:
                joined = self.joins[str(fine)](levels[fine // 2], levels[fine], levels[coarse])
            else:
                joined = torch.cat([upsample(levels[coarse]), levels[fine]], 1)
            levels[fine] = self.top_down[str(fine)](joined)
        for fine, coarse in pairwise(self.strides):
            below = self.down[str(coarse)](levels[fine])
            levels[coarse] = self.bottom_up[str(coarse)](torch.cat([below, levels[coarse]], 1))
        return tuple(levels[stride] for stride in self.strides)


def upsample(level: Tensor, factor: float = 2) -> Tensor:
    return F.interpolate(level, scale_factor=float(factor))


@MODELS.register_module()
class FinerLink(nn.Module):
    """SOD-YOLO's `join`: the usual two maps, and the finer one through a stride-2 Conv."""

    def __init__(self, finer: int, same: int, coarser: int) -> None:
        super().__init__()
        self.down = Conv(finer, finer, 3, stride=2)
        self.channels = finer + same + coarser

    def forward(self, finer: Tensor, same: Tensor, coarser: Tensor) -> Tensor:
        return torch.cat([upsample(coarser), same, self.down(finer)], 1)
