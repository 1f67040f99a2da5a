"""The compact configs' optimiser."""

from collections.abc import Mapping
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import Tensor

from mmspore.registry import OPTIMIZERS

# Jordan et al. (2024), who introduced Muon.
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)]


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for dense layers, and AdamW for the rest. Short runs gain most.

    timm's and PyTorch's own orthogonalise in bfloat16, even where a CPU only emulates it.
    """

    def __init__(self, params: Any, **options: Any) -> None:
        super().__init__(params, **options)
        # A fused AdamW skips overflowed steps by itself. Here the loss scaler must.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        gradients = {}
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= 8:
                    self._update(weight, group)
                    gradients[weight], weight.grad = weight.grad, None  # hidden from AdamW
        super().step(closure)
        for weight, gradient in gradients.items():
            weight.grad = gradient

    def _update(self, weight: Tensor, group: dict) -> None:
        state, decay = self.state[weight], group["betas"][0]
        if not state:  # AdamW expects a step in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - decay), decay).flatten(1)
        direction = zeropower_via_newtonschulz(ahead, 5, NEWTON_SCHULZ, dtype=_quickest(ahead))
        # This scale gives updates the size of AdamW's, so that one learning rate serves both.
        rate = group["lr"] * 0.2 * max(ahead.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.reshape(weight.shape), alpha=rate)


def _quickest(values: Tensor) -> torch.dtype:
    abilities: Mapping = getattr(torch.cpu, "get_capabilities", dict)()
    native = values.device.type == "cpu" and abilities.get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32
