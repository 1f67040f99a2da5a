"""Options that reduce a config to a check of its wiring, for `train` and `test` alike."""

from typing import Any

from mmengine import Config

from .tree import without_pretraining

SMOKE_SIDE = 64


def smoke_options(cfg: Config) -> dict[str, Any]:
    """Tiny inputs and batches, no download, and whatever the config's own `smoke` replaces."""
    smoke = Config(dict(model=without_pretraining(cfg.model)))
    smoke.merge_from_dict(
        {"train_dataloader.batch_size": 2, "optim_wrapper.accumulative_counts": 1}
    )
    # A tiled model's input size is only that of its largest tile.
    if cfg.measuring.get("mode") != "tiled":
        side = max(SMOKE_SIDE, cfg.measuring.get("size_divisor", 0))
        smoke.measuring = dict(input_size=(side, side))
    smoke.merge_from_dict(cfg.get("smoke", {}))
    return smoke.to_dict()
