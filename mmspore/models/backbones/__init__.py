"""Backbones."""

from .crop_net import CropNet
from .flat_field import FlatField
from .timm_features import TimmBackbone
from .uniformer import UniFormer
from .vitdet import WindowedViT
from .yolo import YOLOBackbone

__all__ = ["CropNet", "FlatField", "TimmBackbone", "UniFormer", "WindowedViT", "YOLOBackbone"]
