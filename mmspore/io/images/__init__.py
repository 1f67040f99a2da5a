"""Finding, reading and writing images."""

from .pixels import (
    ImageInfo,
    find_images,
    image_info,
    image_size,
    is_image,
    list_images,
    read_image,
    write_image,
)

__all__ = [
    "ImageInfo",
    "find_images",
    "image_info",
    "image_size",
    "is_image",
    "list_images",
    "read_image",
    "write_image",
]
