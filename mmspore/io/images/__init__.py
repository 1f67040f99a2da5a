"""Finding, reading and writing images."""

from .formats import is_image
from .listing import list_images
from .pictures import write_image
from .reader import ImageInfo, image_info, image_size, read_image

__all__ = [
    "ImageInfo",
    "image_info",
    "image_size",
    "is_image",
    "list_images",
    "read_image",
    "write_image",
]
