"""JPEG, PNG, BMP and WebP: Pillow reads the header, and OpenCV, which is quicker, the pixels."""

import warnings
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

# Naming the plugins spares Pillow loading all of them, which takes 40 ms.
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from mmspore.errors import UserError
from mmspore.io.files import write_bytes

from .series import Series, calibration, upright, upright_size

_WRITTEN_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = (
    JpegImagePlugin.JpegImageFile.format,
    PngImagePlugin.PngImageFile.format,
    BmpImagePlugin.BmpImageFile.format,
    WebPImagePlugin.WebPImageFile.format,
)

# Pillow only reads headers here, and the reader's own limit takes the place of its warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_picture(path: Path, _: ExitStack) -> list[Series]:
    with Image.open(path, formats=_FORMATS) as image:
        # The PNG class's own method would decode the whole file.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        # A camera's JPEG may carry previews as further frames.
        if image.format in ("PNG", "WEBP") and getattr(image, "n_frames", 1) > 1:
            raise UserError(f"{path}: it is an animation. Save it as a TIFF or a video")
        size, dpi = image.size, image.info.get("dpi", (0, 0))

    def plane(*_: int) -> np.ndarray:
        # Unlike imread, imdecode refuses a cut JPEG, and non-ASCII paths work on Windows.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
        if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
            raise EOFError
        if pixels.ndim == 3:
            # In place: fresh memory for a copy would add two thirds to the time of reading a BMP.
            cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
        return upright(pixels, orientation)

    across, down = (25_400 / dots if dots else None for dots in dpi)
    um_per_px = calibration(across, down, from_dpi=True)
    return [Series(*upright_size(*size, orientation), plane, um_per_px=um_per_px)]


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Write (H, W, 3) uint8 RGB in the format that the suffix names."""
    if path.suffix.lower() not in _WRITTEN_SUFFIXES:
        raise UserError(f"{path}: an image's name must end in {', '.join(_WRITTEN_SUFFIXES)}")
    # Full colour resolution, because germ tubes are only a pixel or two wide.
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    options = full_colour if path.suffix.lower() in (".jpg", ".jpeg") else []
    done, content = cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise UserError(f"{path}: this format cannot hold {rgb.shape[1]}×{rgb.shape[0]} pixels")
    write_bytes(path, content.tobytes())
