"""Heads."""

from .centre import CentreHead
from .diffusion import DiffusionHead
from .efficientdet import EfficientDetHead
from .heatmap import HeatmapHead
from .pair import PairHead
from .simcc import SimCCHead
from .yolo import YOLOHead

__all__ = [
    "CentreHead",
    "DiffusionHead",
    "EfficientDetHead",
    "HeatmapHead",
    "PairHead",
    "SimCCHead",
    "YOLOHead",
]
