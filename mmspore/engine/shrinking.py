"""Options that make a config cheap enough for a CPU. Pass them to `train` and `test` alike."""

from typing import Any

from mmengine import Config

from mmspore.models.layers.yolo_variants import find_variant

from .config_tree import without_pretraining

SMOKE_SIDE = 64
NARROW_UNIFORMER = dict(depths=(1, 1, 2, 1), widths=(16, 32, 64, 128))
NARROW_YOLO = dict(depth=0.33, width=0.125, cap=1024)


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


def narrow_options(cfg: Config) -> dict[str, Any]:
    """A narrow, shallow UniFormer or YOLO with the same parts. Other models stay as they are."""
    model = cfg.model
    if model.backbone.type == "mmspore.UniFormer":
        last = NARROW_UNIFORMER["widths"][-1]
        return {
            **{f"model.backbone.{key}": value for key, value in NARROW_UNIFORMER.items()},
            **{f"model.{part}.in_channels": last for part in ("neck", "head") if model.get(part)},
            "model.head.deconv_channels": (32, 32, 32),
        }
    return {
        f"model.{name}.variant": dict(
            NARROW_YOLO, _delete_=True, version=find_variant(part["variant"]).version
        )
        for name, part in model.items()
        if isinstance(part, dict) and "variant" in part
    }
