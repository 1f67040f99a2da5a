"""What the Fusarium paper's heatmap and SimCC heads share."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.models.losses.swap_invariant import SwapInvariantLoss
from mmspore.records import KEYPOINT_NAMES
from mmspore.registry import MODELS

from .locating import LocatingHead

MAP_STRIDE = 4


class DeconvHead(LocatingHead):
    """Deconvolutions, each doubling the backbone's last map, to one stride-4 map a keypoint.

    The head makes its own targets, so changing its type changes nothing else in a config.
    `input_size` is the crop's (height, width). Without a `loss`, the head takes its usual one.
    With `swap_ends`, a spore is learned in whichever order of its ends costs less.
    """

    usual_loss: ClassVar[dict]

    def __init__(
        self,
        in_channels: int,
        input_size: tuple[int, int],
        deconv_channels: Sequence[int] = (256, 256, 256),
        loss: dict | None = None,
        swap_ends: bool = True,
    ) -> None:
        super().__init__()
        self.input_size = tuple(input_size)
        self.map_size = tuple(side // MAP_STRIDE for side in input_size)
        widths = [in_channels, *deconv_channels]
        self.maps = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            deconv = nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)
            nn.init.normal_(deconv.weight, std=0.001)
            self.maps.append(nn.Sequential(deconv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)))
        self.maps.append(nn.Conv2d(widths[-1], len(KEYPOINT_NAMES), 1))
        nn.init.normal_(self.maps[-1].weight, std=0.001)
        nn.init.zeros_(self.maps[-1].bias)
        loss = loss or self.usual_loss
        self.loss_module = SwapInvariantLoss(loss) if swap_ends else MODELS.build(loss)

    @abstractmethod
    def encode(self, keypoints: Tensor) -> Any:
        """The targets for `forward` at (B, 4, 2) keypoints."""

    def keypoint_loss(self, feats: Sequence[Tensor], keypoints: Tensor, weights: Tensor) -> dict:
        reached = tuple(side * 2 ** (len(self.maps) - 1) for side in feats[-1].shape[2:])
        if reached != self.map_size:
            raise UserError(
                f"model.head.input_size is {self.input_size}, which needs maps of {self.map_size}, "
                f"but the crops give {reached}.\nGive it the value of measuring.input_size."
            )
        height, width = self.input_size
        x, y = keypoints.unbind(-1)
        in_crop = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
        targets = self.encode(torch.where(in_crop[..., None], keypoints, 0))
        return dict(loss_kpt=self.loss_module(self(feats), targets, weights * in_crop))


def log_gaussian(centres: Tensor, bins: int, sigma: float) -> Tensor:
    """(..., bins) logarithms of Gaussians with peaks of 1 at `centres` (...), in bins."""
    return -0.5 * ((torch.arange(bins, device=centres.device) - centres[..., None]) / sigma) ** 2
