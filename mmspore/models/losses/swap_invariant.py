"""A keypoint loss that ignores which end of a spore is called 1."""

import warnings
from operator import itemgetter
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
    output, target and weights, each a (B, 4, ...) tensor or a tuple of them.
    """

    def __init__(self, loss: dict) -> None:
        super().__init__()
        self.loss, self._vectorises = MODELS.build(loss), True

    def forward(self, output: Any, target: Any, weights: Tensor) -> Tensor:
        given = (target, weights)
        swapped = tree_map(lambda labels: labels[:, list(OTHER_END)], given)
        with torch.no_grad():
            swap = self._by_spore(output, *swapped) < self._by_spore(output, *given)

        def choose(first: Tensor, second: Tensor) -> Tensor:
            return torch.where(swap.view(-1, *[1] * (first.ndim - 1)), second, first)

        return self.loss(output, *tree_map(choose, given, swapped))

    def _by_spore(self, output: Any, target: Any, weights: Tensor) -> Tensor:
        """Stock losses reduce over the batch, so each spore is shown as a batch of its own."""
        arguments = output, target, weights
        if self._vectorises:
            try:
                return torch.vmap(self._of_one)(*arguments)
            except RuntimeError:  # The loss branches on its values, or indexes by a mask.
                self._vectorises = False
        spores = (tree_map(itemgetter(index), arguments) for index in range(len(weights)))
        return torch.stack([self._of_one(*spore) for spore in spores])

    def _of_one(self, *arguments: Any) -> Tensor:
        return self.loss(*tree_map(lambda part: part[None], arguments)).sum()
