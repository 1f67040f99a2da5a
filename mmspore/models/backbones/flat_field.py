"""Background subtraction in front of a backbone."""

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor

from mmspore.registry import MODELS

CELL = 16  # px; the sides of the input must be multiples of it


@MODELS.register_module()
class FlatField(BaseModule):
    """Gives `backbone` each pixel's difference from its surroundings, times `gain`.

    Slides differ in tint and lighting far more than a spore differs from its slide. The
    surroundings are `cells` × 16 px wide, so tiles of one image agree with each other.
    """

    def __init__(self, backbone: dict, cells: int = 7, gain: float = 3.0) -> None:
        super().__init__()
        self.backbone, self.cells, self.gain = MODELS.build(backbone), cells, gain

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        coarse = F.avg_pool2d(images, CELL)
        coarse = F.avg_pool2d(coarse, self.cells, 1, self.cells // 2, count_include_pad=False)
        background = F.interpolate(coarse, scale_factor=CELL, mode="bilinear")
        return self.backbone(self.gain * (images - background))
