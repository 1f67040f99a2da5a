"""The maps of `mmspore.morphology.maps`, and their losses."""

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmspore.morphology import maps
from mmspore.registry import MODELS

_OUTLINE_UNIT = 4  # px
_OUTLINE_POINTS = 16


@MODELS.register_module()
class GermlingHead(BaseModule):
    """Body centres with their outlines and calls; tubes with their roots, tips and directions.

    Every loss is a sum over the places where its truth is known, for each 128 px square.
    A body that has only a box counts `box_share` as much as one that has an outline.
    """

    basis: Tensor
    fine_weights: Tensor

    def __init__(
        self,
        in_channels: int = 48,
        centre_weight: float = 4,
        line_weight: float = 1,
        end_weight: float = 2,
        direction_weight: float = 0.25,
        outline_weight: float = 5,
        box_share: float = 0.5,
        call_weight: float = 12,
    ) -> None:
        super().__init__()
        self.fine = nn.Conv2d(in_channels, 4 * maps.FINE_CHANNELS, 1)
        self.coarse = nn.Conv2d(in_channels, maps.COARSE_CHANNELS, 1)
        self.direction_weight, self.call_weight = direction_weight, call_weight
        self.outline_weight, self.box_share = outline_weight, box_share
        weights = torch.tensor([centre_weight, line_weight, end_weight, end_weight])
        self.register_buffer("fine_weights", weights, persistent=False)
        basis = torch.from_numpy(maps.outline_basis(_OUTLINE_POINTS))
        self.register_buffer("basis", _OUTLINE_UNIT * basis.flatten(1), persistent=False)
        nn.init.constant_(self.fine.get_parameter("bias"), -5)
        circle = maps.OUTLINE.start + maps.ORDERS.tolist().index(1)
        self.coarse.get_parameter("bias").data[circle] = maps.GIRTH / 2 / _OUTLINE_UNIT

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return F.pixel_shuffle(self.fine(features), 2), self.coarse(features)

    def decode(self, outputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """The fine and coarse maps, (B, C, H, W), as probabilities and pixels."""
        fine, coarse = (part.float() for part in outputs)
        chances, outline = coarse[:, : maps.OUTLINE.start], coarse[:, maps.OUTLINE]
        return fine.sigmoid(), torch.cat([chances.sigmoid(), _OUTLINE_UNIT * outline], 1)

    def loss(self, outputs: tuple[Tensor, Tensor], targets: dict[str, Tensor]) -> dict[str, Tensor]:
        fine, coarse = (part.permute(0, 2, 3, 1).float() for part in outputs)
        known = targets["known"][..., [0, 1, 1, 1]]
        per_map = (_divergence(fine, targets["fine"]) * known).sum((0, 1, 2)) * self.fine_weights

        directions = targets["directions"]
        on_line = directions.amax(-1, keepdim=True) > 0
        turned = _divergence(coarse[..., : maps.DIRECTIONS], directions) * on_line

        cells = targets["cells"][..., None].expand(-1, -1, maps.COARSE_CHANNELS)
        bodies = coarse.flatten(1, 2).gather(1, cells)
        outlined, boxed, called = targets["given"].unbind(-1)
        true = targets["outlines"]
        found = (bodies[..., maps.OUTLINE] @ self.basis).view_as(true)
        astray = (found - true).abs().mean((2, 3)) * outlined
        for bound in torch.amin, torch.amax:
            gaps = (bound(found, 2) - bound(true, 2)).abs().mean(2)
            astray = astray + gaps * boxed * self.box_share / 2
        calls = _divergence(bodies[..., maps.GERMINATED], targets["germinated"]) * called

        losses = dict(
            loss_centre=per_map[maps.CENTRE],
            loss_line=per_map[maps.LINE],
            loss_ends=per_map[maps.ROOT] + per_map[maps.TIP],
            loss_direction=self.direction_weight * turned.sum(),
            loss_outline=self.outline_weight * astray.sum(),
            loss_call=self.call_weight * calls.sum(),
        )
        squares = fine[..., 0].numel() * (maps.FINE_STRIDE / 128) ** 2
        return {name: loss / (100 * squares) for name, loss in losses.items()}


def _divergence(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
