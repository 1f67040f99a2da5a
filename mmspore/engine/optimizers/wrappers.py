"""mmengine's updates and moving average, in few kernels and without waiting for the device."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.models.layers import ExpMomentumEMA
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mmspore.registry import MODELS

# These keep no state of their own in a parameter group.
MERGEABLE = (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)


def quicken(wrapper: dict, scale_loss: bool) -> dict:
    """A config's `optim_wrapper` with ours in place of mmengine's plain one."""
    if "optimizer" not in wrapper or wrapper.get("type", "OptimWrapper") != "OptimWrapper":
        return wrapper
    optimizer = dict(wrapper["optimizer"])
    if optimizer["type"] in ("Adam", "AdamW") and "foreach" not in optimizer:
        optimizer.setdefault("fused", True)
    kind = ScalingOptimWrapper if scale_loss else QuickOptimWrapper
    return dict(wrapper, type=kind, optimizer=optimizer)


class QuickOptimWrapper(OptimWrapper):
    """Leaves the gradient's norm in `readings`, for the loop to fetch with the losses."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.readings: dict[str, Tensor] = {}

    def step(self, **options: Any) -> None:
        """`paramwise_cfg` gives each weight a group, and an optimiser fuses only within one."""
        groups = self.optimizer.param_groups
        if type(self.optimizer) in MERGEABLE:
            merged: dict[str, dict] = {}
            for group in groups:
                settings: dict = dict(group, params=[])
                merged.setdefault(str(settings), settings)["params"] += group["params"]
            self.optimizer.param_groups = list(merged.values())
        try:
            super().step(**options)
        finally:
            self.optimizer.param_groups = groups

    def _clip_grad(self) -> None:
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        if (norm := self.clip_func(weights, **self.clip_grad_kwargs)) is not None:
            self.readings[self.grad_name] = norm

    def initialize_count_status(self, model: nn.Module, init_counts: int, max_counts: int) -> None:
        """Without mmengine's warnings, which a budget's every correction would repeat."""
        self._inner_count, self._max_counts = init_counts, max_counts
        self._remainder_counts = max_counts % self._accumulative_counts


class ScalingOptimWrapper(QuickOptimWrapper, AmpOptimWrapper):
    """Scales the loss for a network that runs in float16, and leaves the rest in float32."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with OptimWrapper.optim_context(self, model):
            yield


@MODELS.register_module()
class FusedEMA(ExpMomentumEMA):
    """MMDetection's average, over all weights at once."""

    def update_parameters(self, model: nn.Module) -> None:
        steps = int(self.steps)
        if steps == 0 or not self.update_buffers:
            super().update_parameters(model)
            return
        if steps % self.interval == 0:
            current, averages = model.state_dict(), self.avg_parameters
            names = [name for name, value in averages.items() if value.is_floating_point()]
            decay = (1 - self.momentum) * (1 - math.exp(-(1 + steps) / self.gamma))
            update = get_ema_multi_avg_fn(decay)
            update([averages[name] for name in names], [current[name] for name in names], steps)
        self.steps += 1
