"""The size and cost of a config's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmspore.errors import UserError
from mmspore.inference.detection import detect
from mmspore.io.images import read_image


@dataclass(frozen=True)
class Complexity:
    parameters: int
    # Of one batch. MMLab's tools call these FLOPs; Ultralytics' FLOPs are twice as many.
    multiply_adds: int
    by_module: dict[str, int]
    input: str


def get_flops(
    config: str | Path,
    *,
    input_shape: Sequence[int] = (),
    batch_size: int = 1,
    num_images: int | None = None,
    data: str | Path | None = None,
    device: str = "cpu",
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> Complexity:
    """Count over one batch of the config's input size, or of `input_shape` (height, width).

    With `num_images`, a detector's count is the mean over that many training images, each scaled
    and tiled as measuring would.
    """
    if len(input_shape) > 2 or min(*input_shape, batch_size, num_images or 1) < 1:
        raise UserError("give one or two sides as --input-shape, and numbers above 0")

    from mmspore.engine.analysis.complexity import (
        CountingRuntime,
        spec_without_data,
        untrained_model,
    )
    from mmspore.engine.config.data_setup import describe_model, open_training_data, set_data
    from mmspore.engine.config.files import read_config
    from mmspore.engine.config.stock import adopt_stock_config

    cfg = read_config(config, cfg_options, imports=imports)
    set_data(cfg, data)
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
