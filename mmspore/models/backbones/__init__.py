"""Backbones."""

from .crop_net import CropNet
from .flat_field import FlatField
from .guided_unet import ExampleEncoder, GuidedUNet
from .timm_features import TimmBackbone
from .uniformer import UniFormer
from .vitdet import WindowedViT
from .yolo import YOLOBackbone

__all__ = [
    "CropNet",
    "ExampleEncoder",
    "FlatField",
    "GuidedUNet",
    "TimmBackbone",
    "UniFormer",
    "WindowedViT",
    "YOLOBackbone",
]
