"""What a network costs to run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmspore.engine.config.data_setup import describe_model, open_training_data
from mmspore.engine.config.stock import adopt_stock_config, task_of
from mmspore.engine.config.tree import follow_input_size, nested_dicts, without_pretraining
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.errors import UserError
from mmspore.inference.detection import detect
from mmspore.inference.runtime import Outputs
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import read_image
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope


@dataclass(frozen=True)
class Complexity:
    parameters: int
    # Of one batch. MMLab's tools call these FLOPs; Ultralytics' FLOPs are twice as many.
    multiply_adds: int
    by_module: dict[str, int]
    input: str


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


def count_complexity(
    cfg: Config, input_shape: Sequence[int], batch_size: int, num_images: int | None, device: str
) -> Complexity:
    if "measuring" not in cfg:
        adopt_stock_config(cfg)
    spec, fields = spec_without_data(cfg), []
    if num_images and spec.task == "detection":
        source = open_training_data(cfg)
        spec = replace(describe_model(cfg, source, source.classes, "train"), classes=spec.classes)
        fields = list(source.splits["train"][:num_images])
    if input_shape:
        if any(side % spec.size_divisor for side in input_shape):
            raise UserError(f"--input-shape: this model takes multiples of {spec.size_divisor}")
        spec = replace(spec, input_size=(input_shape[0], input_shape[-1]))

    runtime = CountingRuntime(untrained_model(cfg, spec).to(device), spec)
    if fields:
        taken = f"the mean of {len(fields)} images"
        for field in fields:
            detect(runtime, read_image(field.image), min_score=1)
    else:
        taken = "{} × 3 × {} × {}".format(batch_size, *spec.input_size)
        runtime(np.zeros((batch_size, *spec.input_size, 3), np.uint8))
    passes = len(fields) or 1
    by_module = {name: count // passes for name, count in sorted(runtime.by_module.items())}
    return Complexity(runtime.parameters, runtime.multiply_adds // passes, by_module, taken)
