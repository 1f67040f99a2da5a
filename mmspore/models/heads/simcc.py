"""Keypoints as one classification an axis (SimCC; Li et al., ECCV 2022)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mmspore.errors import UserError
from mmspore.registry import MODELS

from .deconv import MAP_STRIDE, DeconvHead, log_gaussian

DECODINGS = ("window", "argmax", "expectation")


@MODELS.register_module()
class SimCCHead(DeconvHead):
    """Bin i lies at i / `bins_per_pixel`; `sigma` is in bins and `window` in pixels.

    `decoding` is the expectation within `window` of the likeliest bin, that bin itself, or the
    expectation over all bins, which lands between the two ends when the network wavers.
    """

    usual_loss: ClassVar[dict] = dict(type="mmpose.KLDiscretLoss")

    def __init__(
        self,
        bins_per_pixel: int = 2,
        sigma: float = 6.0,
        decoding: str = "window",
        window: float = 4.0,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        if decoding not in DECODINGS:
            raise UserError(f"decoding={decoding!r}: choose one of {', '.join(DECODINGS)}")
        self.bins_per_pixel, self.sigma = bins_per_pixel, sigma
        self.decoding, self.window = decoding, window
        cells = self.map_size[0] * self.map_size[1]
        self.axes = nn.ModuleList(
            nn.Linear(cells, side * bins_per_pixel) for side in reversed(self.input_size)
        )
        self._start_on_own_cells()

    @torch.no_grad()
    def _start_on_own_cells(self) -> None:
        """Each bin first reads the map's column or row at its place, and not random cells."""
        cells = torch.meshgrid(*map(torch.arange, self.map_size), indexing="ij")
        for axis, lines in zip(self.axes, reversed(cells), strict=True):
            centres = (lines.flatten() + 0.5) * MAP_STRIDE * self.bins_per_pixel
            axis.weight.copy_(log_gaussian(centres, axis.out_features, self.sigma).exp().T)
            axis.bias.zero_()

    def forward(self, feats: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Logits (B, 4, bins) for x, and for y."""
        flat = self.maps(feats[-1]).flatten(2)
        return tuple(axis(flat).float() for axis in self.axes)

    def encode(self, keypoints: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            log_gaussian(centres, axis.out_features, self.sigma).softmax(-1)
            for centres, axis in zip(
                (keypoints * self.bins_per_pixel).unbind(-1), self.axes, strict=True
            )
        )

    def locate(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        (x, x_score), (y, y_score) = map(self.read_axis, self(feats))
        return torch.stack([x, y], -1), torch.minimum(x_score, y_score)

    def read_axis(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The position in pixels, and the probability that lies within the window."""
        chances = logits.softmax(-1)
        places = torch.arange(logits.shape[-1], device=logits.device) / self.bins_per_pixel
        peak = logits.argmax(-1) / self.bins_per_pixel
        near = chances * ((places - peak[..., None]).abs() <= self.window)
        if self.decoding == "argmax":
            return peak, near.sum(-1)
        counted = near if self.decoding == "window" else chances
        return (counted * places).sum(-1) / counted.sum(-1), near.sum(-1)
