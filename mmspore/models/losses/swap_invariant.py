"""A keypoint loss that ignores which end of a spore is called 1."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from mmspore.records import OTHER_END
from mmspore.registry import MODELS

# vmap then loops over the spores for that one operator, which costs little.
warnings.filterwarnings("ignore", message=".*batching rule for aten::kl_div")


@MODELS.register_module()
class SwapInvariantLoss(nn.Module):
    """`loss`, with each spore's targets in whichever order of its ends costs less.

    It wraps MMPose's heatmap, SimCC and regression losses, and ours: any that is called with
    output, target and weights, each a (B, 4, ...) tensor or a tuple of them, and that
    `torch.vmap` can run.
    """

    def __init__(self, loss: dict) -> None:
        super().__init__()
        self.loss = MODELS.build(loss)

    def forward(self, output: Any, target: Any, weights: Tensor) -> Tensor:
        given = (target, weights)
        swapped = tree_map(lambda labels: labels[:, list(OTHER_END)], given)
        with torch.no_grad():
            # Stock losses reduce over the batch, so each spore is shown as a batch of its own.
            per_spore = torch.vmap(self._of_one)
            swap = per_spore(output, *swapped) < per_spore(output, *given)

        def choose(first: Tensor, second: Tensor) -> Tensor:
            return torch.where(swap.view(-1, *[1] * (first.ndim - 1)), second, first)

        return self.loss(output, *tree_map(choose, given, swapped))

    def _of_one(self, *arguments: Any) -> Tensor:
        return self.loss(*tree_map(lambda part: part[None], arguments)).sum()
