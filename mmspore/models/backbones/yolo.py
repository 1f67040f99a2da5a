"""The backbone of YOLOv8 and YOLO11."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from mmspore.models.layers.yolo_blocks import C2PSA, SPPF, Conv
from mmspore.models.layers.yolo_variants import find_variant
from mmspore.models.staged import StagedModule
from mmspore.registry import MODELS

STRIDES = (4, 8, 16, 32)


@MODELS.register_module()
class YOLOBackbone(StagedModule):
    """Gives the maps at strides 4, 8, 16 and 32.

    `unit` names a module, built with `channels` and `residual`, that replaces the bottlenecks of
    the stages at `unit_strides`.
    """

    def __init__(
        self,
        variant: str | dict,
        unit: dict | None = None,
        unit_strides: Sequence[int] = STRIDES,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        design = find_variant(variant)
        channels = design.channels(64)
        self.stem = Conv(3, channels, 3, stride=2)
        self.stages = nn.ModuleDict()
        for stride in STRIDES:
            entering = design.level_channels(stride)
            stage = nn.Sequential()
            stage.down = Conv(channels, entering, 3, stride=2)
            stage.block = design.block(
                entering, stride, in_backbone=True, unit=unit if stride in unit_strides else None
            )
            self.stages[str(stride)] = stage
            channels = design.stage_channels(stride)
        stage.pyramid = SPPF(channels)
        if design.version == 11:
            stage.attention = C2PSA(channels, design.repeats(2))
        self.freeze([self.stem], *self.stages.values())

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [self.stem(images)]
        for stage in self.stages.values():
            maps.append(stage(maps[-1]))
        return tuple(maps[1:])
