"""From a reference to pixels and metadata. Whatever the file holds, callers get 8-bit RGB."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.records import ImageRef

from .channels import plain_channels
from .exposure import to_8_bits
from .focal_stacks import fuse_planes
from .formats import ImageFile, check_size, named_faults, open_file
from .series import Series

MAX_DEPTHS = 2000


@dataclass(frozen=True)
class ImageInfo:
    """What a file says of one of its fields. None wherever it does not say."""

    # Of the upright image.
    width: int
    height: int
    um_per_px: float | None = None
    # Since the first frame of its series.
    seconds: float | None = None
    # Such as "B03".
    well: str | None = None
    # How many the series has.
    times: int = 1


def image_info(image: ImageRef | Path | str) -> ImageInfo:
    """Without decoding the image."""
    ref, _, series = _opened(image)
    stamps = series.seconds if series.times > 1 else None
    seconds = None if stamps is None else float(stamps[ref.time] - stamps[0])
    return ImageInfo(
        series.width, series.height, series.um_per_px, seconds, series.well, series.times
    )


def image_size(image: ImageRef | Path | str) -> tuple[int, int]:
    """Width and height of the upright image, without decoding it."""
    info = image_info(image)
    return info.width, info.height


def read_image(image: ImageRef | Path | str, fuse: bool = False) -> np.ndarray:
    """(H, W, 3) uint8 RGB, upright, with its focal planes fused. Transparency is ignored.

    Pages of which the file says nothing are refused, unless `fuse` says that they are focal planes.
    A bare path must be a file of one field.
    """
    ref, file, series = _opened(image)
    if not isinstance(image, ImageRef) and (fields := sum(s.times for s in file.series)) > 1:
        raise UserError(f"{ref.path}: holds {fields} fields, of several positions or times")
    depths = range(series.depths) if ref.depth is None else [ref.depth]
    if len(depths) > 1 and series.unstated_depths and not (fuse or ref.fuse):
        raise UserError(
            f"{ref.path}: holds {len(depths)} pages of {series.width}×{series.height} pixels, and "
            "does not say what they are. Give --fuse for focal planes or --time-lapse for times, "
            "or save each as an image of its own."
        )
    if len(depths) > MAX_DEPTHS:
        raise UserError(f"{ref.path}: the file is past the limit of {MAX_DEPTHS} focal planes")
    channels = plain_channels(ref.path, series) if ref.channel is None else [ref.channel]

    def plane(depth: int) -> np.ndarray:
        with file.lock:
            parts = [series.plane(ref.time, depth, channel) for channel in channels]
        return np.dstack(parts) if len(parts) > 1 else parts[0]

    with named_faults(ref.path):
        pixels = to_8_bits(fuse_planes(map(plane, depths)) if len(depths) > 1 else plane(depths[0]))
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return np.require(pixels, requirements=["C", "W"])


def _opened(image: ImageRef | Path | str) -> tuple[ImageRef, ImageFile, Series]:
    ref = image if isinstance(image, ImageRef) else ImageRef(Path(image))
    file = open_file(ref.path)
    if ref.series not in range(len(file.series)):
        raise UserError(f"{ref.path}: it has no position {ref.series + 1}")
    series = file.series[ref.series]
    for axis, index, size in (
        ("time", ref.time, series.times),
        ("focal plane", ref.depth, series.depths),
        ("channel", ref.channel, len(series.channels)),
    ):
        if (index or 0) not in range(size):
            raise UserError(f"{ref.path}: it has no {axis} {(index or 0) + 1}")
    check_size(ref.path, series)
    return ref, file, series
