"""What a network costs to run."""

from collections import Counter

import numpy as np
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmspore.engine.config.stock import task_of
from mmspore.engine.config.tree import follow_input_size, nested_dicts, without_pretraining
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.inference.runtime import Outputs
from mmspore.inference.spec import ModelSpec
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope


class CountingRuntime(TorchRuntime):
    """Sums the multiply-adds of convolutions, matrix products and attention over its calls.

    It freezes the model: the counter cannot follow trainable weights without gradients.
    """

    def __init__(self, model: nn.Module, spec: ModelSpec) -> None:
        super().__init__(model.requires_grad_(False), spec)
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.multiply_adds = 0
        # By the path of a module, such as "backbone.stem".
        self.by_module: Counter[str] = Counter()

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        # The counter has no formula for the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            outputs = super().__call__(batch, **inputs)
        self.multiply_adds += counter.get_total_flops() // 2
        for name, flops in counter.get_flop_counts().items():
            if name not in ("Global", "Uint8Network"):
                self.by_module[name.removeprefix("Uint8Network.model.")] += sum(flops.values()) // 2
        return outputs


def spec_without_data(cfg: Config) -> ModelSpec:
    count = max(part.get("num_classes", 1) for part in nested_dicts(cfg.model))
    names = tuple(map(str, range(count)))
    values: dict = dict(cfg.measuring, task=task_of(cfg), classes=names, germinated=None)
    return ModelSpec(**values)


def untrained_model(cfg: Config, spec: ModelSpec) -> nn.Module:
    """In eval mode, and with no download."""
    follow_input_size(cfg, spec)
    with task_scope(spec.task):
        return revert_sync_batchnorm(MODELS.build(without_pretraining(cfg.model))).eval()
