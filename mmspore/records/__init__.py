"""Typed fields and the spores or bundles in them.

Coordinates are pixels of the upright original image, with the origin at the outer corner of
its first pixel: that pixel's centre is (0.5, 0.5).
"""

from .classes import class_key, germinated_classes
from .field import Field, Origin
from .objects import KEYPOINT_NAMES, OTHER_END, Objects

__all__ = [
    "KEYPOINT_NAMES",
    "OTHER_END",
    "Field",
    "Objects",
    "Origin",
    "class_key",
    "germinated_classes",
]
