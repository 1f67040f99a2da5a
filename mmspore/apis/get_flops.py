"""The size and cost of a config's model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspore.engine.analysis.complexity import Complexity, count_complexity
from mmspore.engine.config.data_setup import set_data
from mmspore.engine.config.files import read_config
from mmspore.errors import UserError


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

    cfg = read_config(config, cfg_options, imports=imports)
    set_data(cfg, data)
    return count_complexity(cfg, input_shape, batch_size, num_images, device)
