"""Heads."""

from .centre import CentreHead
from .diffusion import DiffusionHead
from .efficientdet import EfficientDetHead
from .germling import GermlingHead
from .heatmap import HeatmapHead
from .pair import PairHead
from .simcc import SimCCHead
from .yolo import YOLOHead

__all__ = [
    "CentreHead",
    "DiffusionHead",
    "EfficientDetHead",
    "GermlingHead",
    "HeatmapHead",
    "PairHead",
    "SimCCHead",
    "YOLOHead",
]
