"""Images small enough to embed in a page."""

from pathlib import Path

import cv2
import numpy as np

from mmspore.io.images import image_size
from mmspore.visualization.overlays import resize

_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4}
_REDUCED |= {2: cv2.IMREAD_REDUCED_COLOR_2, 1: cv2.IMREAD_COLOR}


def thumbnail(path: Path, side: int) -> bytes:
    """A JPEG file shrunk to at most `side` pixels. Decoding at reduced size is much quicker."""
    longest = max(image_size(path))
    mode = next((mode for n, mode in _REDUCED.items() if longest >= n * side), cv2.IMREAD_COLOR)
    image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    return encode_jpeg(resize(image, min(side, longest))[..., ::-1])


def encode_jpeg(image: np.ndarray) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 78, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()
