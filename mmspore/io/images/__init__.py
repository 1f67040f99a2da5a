"""Finding, reading and writing images."""

from .pixels import find_images, image_size, is_image, read_image, write_image

__all__ = ["find_images", "image_size", "is_image", "read_image", "write_image"]
