"""The ten sizes of YOLOv8 and YOLO11."""

import math
from dataclasses import dataclass

from mmspore.errors import UserError
from mmspore.registry import MODELS

from .yolo_blocks import Bottleneck, C2f, C3k


@dataclass(frozen=True)
class Variant:
    version: int
    depth: float
    width: float
    cap: int
    always_c3k: bool = False

    def __post_init__(self) -> None:
        if self.version not in (8, 11):
            raise UserError(f"YOLO version={self.version!r}: choose 8 or 11")

    def channels(self, full: int) -> int:
        return math.ceil(min(full, self.cap) * self.width / 8) * 8

    def repeats(self, full: int) -> int:
        return max(round(full * self.depth), 1)

    def level_channels(self, stride: int) -> int:
        """The width of the neck's map at this stride."""
        return self.channels(32 * stride)

    def stage_channels(self, stride: int) -> int:
        """The width of the backbone's map at this stride."""
        return self.channels(stride * (64 if self.version == 11 and stride <= 8 else 32))

    def block(self, inputs: int, stride: int, in_backbone: bool, unit: dict | None) -> C2f:
        """YOLOv8's C2f or YOLO11's C3k2 at this place, with `unit` for its own units if given."""
        outputs = self.stage_channels(stride) if in_backbone else self.level_channels(stride)
        if self.version == 8:
            half, residual = outputs // 2, in_backbone
            repeats = self.repeats(6 if in_backbone and stride in (8, 16) else 3)
        else:
            half, residual = outputs // (4 if in_backbone and stride <= 8 else 2), True
            repeats = self.repeats(2)
        if unit:
            arguments = dict(unit, channels=half, residual=residual)
            units = [MODELS.build(arguments) for _ in range(repeats)]
        elif self.version == 8:
            units = [Bottleneck(half, half, residual) for _ in range(repeats)]
        elif self.always_c3k or stride >= (16 if in_backbone else 32):
            units = [C3k(half) for _ in range(repeats)]
        else:
            units = [Bottleneck(half, half // 2, residual) for _ in range(repeats)]
        return C2f(inputs, outputs, half, units)


VARIANTS = {
    "yolov8n": Variant(8, 0.33, 0.25, 1024),
    "yolov8s": Variant(8, 0.33, 0.5, 1024),
    "yolov8m": Variant(8, 0.67, 0.75, 768),
    "yolov8l": Variant(8, 1, 1, 512),
    "yolov8x": Variant(8, 1, 1.25, 512),
    "yolo11n": Variant(11, 0.5, 0.25, 1024),
    "yolo11s": Variant(11, 0.5, 0.5, 1024),
    "yolo11m": Variant(11, 0.5, 1, 512, always_c3k=True),
    "yolo11l": Variant(11, 1, 1, 512, always_c3k=True),
    "yolo11x": Variant(11, 1, 1.5, 512, always_c3k=True),
}


def find_variant(variant: str | dict) -> Variant:
    """A size by its name, or one of your own from the fields of `Variant`."""
    if isinstance(variant, dict):
        return Variant(**variant)
    if variant not in VARIANTS:
        raise UserError(f"variant={variant!r}: choose one of {', '.join(VARIANTS)}")
    return VARIANTS[variant]
