"""Necks."""

from .asf import ASFNeck, TripleJoin
from .bifpn import BiFPN
from .cbam import CBAM
from .simple_pyramid import SimplePyramid
from .top_down import TopDownNeck
from .yolo import FinerLink, YOLONeck

__all__ = [
    "CBAM",
    "ASFNeck",
    "BiFPN",
    "FinerLink",
    "SimplePyramid",
    "TopDownNeck",
    "TripleJoin",
    "YOLONeck",
]
