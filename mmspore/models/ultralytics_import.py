"""A user's Ultralytics YOLOv8 or YOLO11 detector, as one of ours.

The file is a pickle of whole modules. Each class that it names is read as an inert record, so
neither Ultralytics nor anything in the file runs.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from mmspore.assay.stems import stem_part
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.models.backbones.yolo import STRIDES
from mmspore.models.layers.yolo_blocks import Bottleneck
from mmspore.models.layers.yolo_variants import VARIANTS
from mmspore.records.classes import germinated_classes
from mmspore.registry import MODELS

# Beside the modules, training leaves paths and NumPy numbers in the file.
_EXPECTED_PACKAGES = ("ultralytics.", "torch.nn.", "numpy.", "pathlib.")

_STEM = "backbone.stem.conv.weight"

# Our names for the children of each kind of module in the file.
_BLOCK = {"cv1": "enter", "cv2": "merge", "m": "units"}
_CHILDREN = {
    "C2f": _BLOCK,
    "C3k2": _BLOCK,
    "C2PSA": _BLOCK,
    "SPPF": {**_BLOCK, "m": "pool"},
    "C3k": {**_BLOCK, "cv2": "bypass", "cv3": "merge"},
    "Bottleneck": {"cv1": "first", "cv2": "second"},
    "PSABlock": {"attn": "attention"},
    "Attention": {"pe": "position", "proj": "project"},
}


class _Record:
    """Stands in for any object of the file, and only keeps its attributes."""

    state: Any

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def children(self) -> dict[str, "_Record"]:
        return self.state["_modules"]


def is_ultralytics(path: Path) -> bool:
    try:
        names = get_unsafe_globals_in_checkpoint(path)
    except Exception:  # A damaged pickle fails in any way; the checkpoint reader reports it.
        return False
    return any(name.startswith("ultralytics.") for name in names)


def read_ultralytics(path: Path) -> tuple[dict, dict[str, Tensor], ModelSpec]:
    """The config of the same network, its weights under our names, and how it takes images."""
    stored = _load(path)
    try:
        model = stored.get("ema") or stored["model"]
        config, weights = _convert(model)
        return config, weights, _spec(model, stored.get("train_args") or {}, Path(path))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}: not a standard YOLOv8 or YOLO11 detector, so it cannot be imported ({error})"
        ) from error


def _load(path: Path) -> Any:
    names = get_unsafe_globals_in_checkpoint(path)
    tasks = [name.rpartition(".")[2] for name in names if name.startswith("ultralytics.nn.tasks.")]
    if "DetectionModel" not in tasks:
        held = f"a {tasks[0]}" if tasks else "no detection model"
        raise UserError(f"{path}: holds {held}; only YOLOv8 and YOLO11 box detectors import")
    if foreign := [name for name in names if not name.startswith(_EXPECTED_PACKAGES)]:
        raise UserError(f"{path}: refused, because loading it would run code ({foreign[0]})")
    records = [(type(name.rpartition(".")[2], (_Record,), {}), name) for name in names]
    try:
        with safe_globals(records):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(f"{path}: damaged checkpoint ({type(error).__name__})") from error


def _convert(model: _Record) -> tuple[dict, dict[str, Tensor]]:
    """Raises ValueError, naming a difference, unless one of our variants is the same network."""
    layers = list(model.children["model"].children.values())
    version = 11 if any(layer.kind == "C2PSA" for layer in layers) else 8
    strides = tuple(int(stride) for stride in layers[-1].state["stride"])
    if strides not in (STRIDES, STRIDES[1:]):
        raise ValueError(f"its strides are {strides}")
    layout = _layout(version, strides)
    if [layer.state["f"] for layer in layers] != [sources for _, sources in layout]:
        raise ValueError("its layers are linked differently")
    modules = dict(_renamed_layers(layers, [name for name, _ in layout], strides))
    weights = {
        f"{name}.{key}": value.detach().float() if value.is_floating_point() else value
        for name, module in modules.items()
        for key, value in (module.state["_parameters"] | module.state["_buffers"]).items()
        if value is not None
    }
    shapes = {name: value.shape for name, value in weights.items()}
    for variant, design in VARIANTS.items():
        if (design.version, design.channels(64)) == (version, len(weights[_STEM])):
            config = _config(variant, strides, len(model.state["names"]))
            ours = MODELS.build(config)
            if shapes == {name: value.shape for name, value in ours.state_dict().items()}:
                _check_settings(ours, modules)
                return config, weights
    raise ValueError("its weights fit none of the sizes n to x")


def _config(variant: str, strides: tuple[int, ...], num_classes: int) -> dict:
    return dict(
        type="mmspore.DenseDetector",
        data_preprocessor=dict(type="mmspore.BatchPreprocessor"),
        backbone=dict(type="mmspore.YOLOBackbone", variant=variant),
        neck=dict(type="mmspore.YOLONeck", variant=variant, strides=strides),
        bbox_head=dict(
            type="mmspore.YOLOHead", variant=variant, strides=strides, num_classes=num_classes
        ),
    )


def _layout(version: int, strides: Sequence[int]) -> list[tuple[str, int | list[int]]]:
    """Our name for each of the file's layers, and the layers that it reads (-1 is the last)."""
    layout: list[tuple[str, int | list[int]]] = [("backbone.stem", -1)]
    newest = {}
    for stride in STRIDES:
        parts = ["down", "block"]
        if stride == STRIDES[-1]:
            parts += ["pyramid", "attention"] if version == 11 else ["pyramid"]
        layout += [(f"backbone.stages.{stride}.{part}", -1) for part in parts]
        newest[stride] = len(layout) - 1
    fusions = [("upsample", "top_down", fine) for _, fine in pairwise(reversed(strides))]
    fusions += [("down", "bottom_up", coarse) for coarse in strides[1:]]
    for resample, block, stride in fusions:
        layout.append((f"neck.{resample}.{stride}", -1))
        layout.append((f"neck.join.{block}.{stride}", [-1, newest[stride]]))
        layout.append((f"neck.{block}.{stride}", -1))
        newest[stride] = len(layout) - 1
    return [*layout, ("bbox_head", [newest[stride] for stride in strides])]


def _renamed_layers(
    layers: Sequence[_Record], names: Sequence[str], strides: Sequence[int]
) -> Iterator[tuple[str, _Record]]:
    *body, head = layers
    for layer, name in zip(body, names[:-1], strict=True):
        if layer.kind == "Upsample" and layer.state["mode"] != "nearest":
            raise ValueError(f"it upsamples by {layer.state['mode']}")
        yield from _renamed(layer, name)
    # The third child holds the numbers 0 to 15 as fixed weights.
    if head.kind != "Detect" or set(head.children) != {"cv2", "cv3", "dfl"}:
        raise ValueError("it has another kind of head")
    for theirs, ours in (("cv2", "box_branches"), ("cv3", "class_branches")):
        for stride, branch in zip(strides, head.children[theirs].children.values(), strict=True):
            yield from _renamed(branch, f"bbox_head.{ours}.{stride}")


def _renamed(module: _Record, name: str) -> Iterator[tuple[str, _Record]]:
    yield name, module
    for key, child in module.children.items():
        yield from _renamed(child, f"{name}.{_CHILDREN.get(module.kind, {}).get(key, key)}")


def _check_settings(model: nn.Module, modules: dict[str, _Record]) -> None:
    """Weights of the right shapes would still give wrong boxes under another activation, say."""
    for name, ours in model.named_modules():
        if isinstance(ours, Bottleneck):
            same = modules[name].state["add"] == ours.residual
        elif name in modules and not list(ours.children()):
            theirs = modules[name]
            same = theirs.kind == type(ours).__name__ and all(
                theirs.state.get(key) == getattr(ours, key, None)
                for key in ("kernel_size", "stride", "padding", "dilation", "eps")
            )
        else:
            continue
        if not same:
            raise ValueError(f"it differs at {name}")


def _spec(model: _Record, training: dict, path: Path) -> ModelSpec:
    names = model.state["names"]
    classes = tuple(str(names[index]) for index in range(len(names)))
    size = training.get("imgsz") or 640
    side = int(max(size) if isinstance(size, list | tuple) else size)
    return ModelSpec(
        task="detection",
        classes=classes,
        germinated=germinated_classes(classes),
        input_size=(side, side),
        nms_iou=0.7,
        # A stem and its cavity overlap. Any other object is counted once, whatever its class.
        nested={"in", "out"} <= set(map(stem_part, classes)),
        trained_on=f"unknown data (imported from the Ultralytics checkpoint {path.name})",
    )
