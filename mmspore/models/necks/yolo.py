"""The top-down, then bottom-up neck of YOLOv8 and YOLO11."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.models.layers.yolo_blocks import Conv
from mmspore.models.layers.yolo_variants import find_variant
from mmspore.registry import MODELS


@MODELS.register_module()
class YOLONeck(nn.Module):
    """Fuses the backbone's last maps, one for each of `strides`.

    Strides (4, 8, 16, 32) give the rice paper's multi-scale feature fusion. `in_channels` are
    the maps' widths, for a backbone other than the variant's own. `unit` replaces the
    bottlenecks, as in `YOLOBackbone`.
    """

    def __init__(
        self,
        variant: str | dict,
        strides: Sequence[int] = (8, 16, 32),
        in_channels: Sequence[int] | None = None,
        unit: dict | None = None,
    ) -> None:
        super().__init__()
        design = find_variant(variant)
        given = in_channels or [design.stage_channels(stride) for stride in strides]
        widths = dict(zip(strides, given, strict=True))
        self.strides = tuple(strides)
        # Each is keyed by the stride of the map that it gives.
        self.top_down, self.down, self.bottom_up = (nn.ModuleDict() for _ in range(3))
        for coarse, fine in pairwise(reversed(strides)):
            fused = widths[coarse] + widths[fine]
            self.top_down[str(fine)] = design.block(fused, fine, in_backbone=False, unit=unit)
            widths[fine] = design.level_channels(fine)
        for fine, coarse in pairwise(strides):
            self.down[str(coarse)] = Conv(widths[fine], widths[fine], 3, stride=2)
            fused = widths[fine] + widths[coarse]
            self.bottom_up[str(coarse)] = design.block(fused, coarse, in_backbone=False, unit=unit)
            widths[coarse] = design.level_channels(coarse)

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = dict(zip(self.strides, maps[-len(self.strides) :], strict=True))
        for coarse, fine in pairwise(reversed(self.strides)):
            above = F.interpolate(levels[coarse], scale_factor=2.0)
            levels[fine] = self.top_down[str(fine)](torch.cat([above, levels[fine]], 1))
        for fine, coarse in pairwise(self.strides):
            below = self.down[str(coarse)](levels[fine])
            levels[coarse] = self.bottom_up[str(coarse)](torch.cat([below, levels[coarse]], 1))
        return tuple(levels.values())
