"""Typed fields and the spores or bundles in them.

Coordinates are pixels of the upright original image, with the origin at the outer corner of
its first pixel: that pixel's centre is (0.5, 0.5).
"""

from .classes import class_key, germinated_classes, in_classes
from .field import Field, Origin
from .image_ref import ImageRef
from .lines import Lines, Tubes
from .objects import KEYPOINT_NAMES, NO_TRACK, OTHER_END, Objects

__all__ = [
    "KEYPOINT_NAMES",
    "NO_TRACK",
    "OTHER_END",
    "Field",
    "ImageRef",
    "Lines",
    "Objects",
    "Origin",
    "Tubes",
    "class_key",
    "germinated_classes",
    "in_classes",
]
