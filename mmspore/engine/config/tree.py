"""Edits that apply at any depth of a model's config."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from mmengine import Config

from mmspore.inference.spec import ModelSpec

# Outputs an image: the second stage of a two-stage detector pays for every proposal.
MOST_BOXES, MOST_PROPOSALS = 10_000, 3_000


def nested_dicts(config: Any) -> Iterator[dict]:
    if isinstance(config, dict):
        yield config
        config = list(config.values())
    if isinstance(config, list | tuple):
        for item in config:
            yield from nested_dicts(item)


def with_classes(model: dict, count: int) -> dict:
    model = deepcopy(model)
    for part in nested_dicts(model):
        if "num_classes" in part:
            part["num_classes"] = count
    return model


def widths_of(model: dict) -> dict[str, int]:
    """The channels that a model's backbone keeps of the convolutions that it narrows."""
    return next(
        (dict(part["narrow_to"]) for part in nested_dicts(model) if part.get("narrow_to")), {}
    )


def with_widths(model: dict, widths: dict[str, int]) -> dict:
    """Only a backbone whose config has `narrow_to` takes them, though they be None there."""
    model = deepcopy(model)
    for part in nested_dicts(model):
        if "narrow_to" in part:
            part["narrow_to"] = widths
    return model


def without_pretraining(model: dict) -> dict:
    """For weights that a checkpoint will replace: nothing needs downloading."""
    model = deepcopy(model)
    for part in nested_dicts(model):
        if part.get("pretrained"):
            part["pretrained"] = False if part["pretrained"] is True else None
        if any(init.get("type") == "Pretrained" for init in nested_dicts(part.get("init_cfg"))):
            part["init_cfg"] = None
    return model


def lift_output_limits(model: dict) -> None:
    """Stock detectors keep 100 to 300 boxes an image, and would undercount a crowded slide."""
    settings = model.get("test_cfg") or {}
    for part in nested_dicts(settings):
        if "nms" in part:
            limit = MOST_PROPOSALS if part is settings.get("rpn") else MOST_BOXES
            part.update(
                {key: max(part[key], limit) for key in ("max_per_img", "nms_pre") if key in part}
            )


def follow_input_size(cfg: Config, spec: ModelSpec) -> None:
    """Hand the input size to a `Resize` that has no scale, and to keypoint heads and codecs."""
    for part in nested_dicts([cfg.model, cfg.get("train_dataloader"), cfg.get("codec")]):
        kind = str(part.get("type", ""))
        # MMLab gives width first.
        size = spec.input_size if kind.startswith("mmspore.") else spec.input_size[::-1]
        if kind == "Resize" and not (part.get("scale") or part.get("scale_factor")):
            part["scale"] = size
        elif spec.task == "keypoints" and kind and "input_size" in part:
            for key in {"heatmap_size", "in_featuremap_size"} & part.keys():
                sides = zip(part[key], size, part["input_size"], strict=True)
                part[key] = tuple(cells * new // old for cells, new, old in sides)
            part["input_size"] = size
