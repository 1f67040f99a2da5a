"""Background subtraction in front of a backbone."""

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor

from mmspore.registry import MODELS

CELL = 16  # px; the sides of the input must be multiples of it


@MODELS.register_module()
class FlatField(BaseModule):
    """Gives `backbone` each pixel's difference from its surroundings, compressed.

    Slides differ in tint and lighting far more than a spore differs from its slide. The
    surroundings are `cells` × 16 px wide, so tiles of one image agree with each other. Differences
    above `knee` grow only as their root, so that a faint tube is not lost beside a dark body.
    """

    def __init__(self, backbone: dict, cells: int = 7, knee: float = 0.05) -> None:
        super().__init__()
        self.backbone, self.cells, self.knee = MODELS.build(backbone), cells, knee

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        coarse = F.avg_pool2d(images, CELL)
        coarse = F.avg_pool2d(coarse, self.cells, 1, self.cells // 2, count_include_pad=False)
        background = F.interpolate(coarse, scale_factor=CELL, mode="bilinear")
        difference = images - background
        return self.backbone(2 * difference * (difference.abs() + self.knee).rsqrt())
