"""Background subtraction in front of a backbone."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor

from mmspore.models.tensors import full_precision, normalise
from mmspore.registry import MODELS

CELL = 16  # px; the sides of the input must be multiples of it


@MODELS.register_module()
class FlatField(BaseModule):
    """Gives `backbone` each pixel's difference from its surroundings, compressed.

    Slides differ in tint and lighting far more than a spore differs from its slide. The
    surroundings are `cells` × 16 px wide, so tiles of one image agree with each other. Differences
    above `knee` grow only as their root, so that a faint tube is not lost beside a dark body.
    Other arguments, such as `frozen_stages`, go to `backbone`.
    """

    def __init__(
        self,
        backbone: dict,
        cells: int = 7,
        knee: float = 0.05,
        init_cfg: dict | None = None,
        **inner: Any,
    ) -> None:
        super().__init__(init_cfg)
        self.backbone, self.cells = MODELS.build(dict(backbone, **inner)), cells
        # (CELL, 3) each pixel row's share of the cell above, its own and the one below.
        places = (torch.arange(CELL)[:, None] + 0.5) / CELL + 0.5
        shares = (1 - (places - torch.arange(3)).abs()).clamp(min=0)
        self.register_buffer("shares", shares, persistent=False)
        # A difference d becomes d / sqrt((|d| + knee) / 4).
        self.register_buffer("compression", torch.tensor([-knee, 4]), persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        # Rows first: ONNX Runtime pools three channels slowly.
        coarse = F.avg_pool2d(images.unflatten(2, (-1, CELL)).mean(3), (1, CELL))
        coarse = F.avg_pool2d(coarse, self.cells, 1, self.cells // 2, count_include_pad=False)
        # Bilinear, with the rows blended by a matrix product: ONNX Runtime's own resize is slow.
        rows = F.interpolate(coarse, scale_factor=(1, CELL), mode="bilinear")
        rows = torch.cat([rows[:, :, :1], rows, rows[:, :, -1:]], 2)
        nearest = torch.stack([rows[:, :, :-2], rows[:, :, 1:-1], rows[:, :, 2:]], 3)
        with full_precision(images):
            difference = images - (self.shares @ nearest).flatten(2, 3)
        return self.backbone(difference / normalise(difference.abs(), *self.compression).sqrt())
