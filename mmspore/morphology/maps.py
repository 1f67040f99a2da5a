"""What the germling network is given and what it answers. Training and measuring share these."""

import cv2
import numpy as np

# Images are resampled until a body's girth, the square root of length times width, is this.
GIRTH = 20

# Channels of the `fine` maps, which are probabilities at every second pixel.
FINE_STRIDE = 2
CENTRE, LINE, ROOT, TIP = range(4)
FINE_CHANNELS = 4

# Channels of the `coarse` maps, at every fourth pixel. Where there is a tube, they give the
# probability that one grows in each direction, so that tubes which cross stay apart. At a body's
# centre, they give the probability that it has germinated, and its outline.
COARSE_STRIDE = 4
DIRECTIONS = 12
GERMINATED = DIRECTIONS
ORDERS = np.arange(-3, 4)  # of the outline's Fourier series
OUTLINE = slice(GERMINATED + 1, GERMINATED + 1 + 2 * len(ORDERS))
COARSE_CHANNELS = OUTLINE.stop

_SHRINK = 8
_BACKGROUND_SIDE = 11  # shrunk pixels: four bodies
_DARKNESS = 24  # grey levels added to the background, so that dark fields have a finite contrast
_KNEE = 0.08  # fainter contrast is kept in proportion, and stronger is compressed
_LIMIT = 3.6  # after compression: one and a half times the background


def flatten(image: np.ndarray) -> np.ndarray:
    """Each colour's contrast with the local background. Both are (H, W, 3) uint8; 128 is none."""
    height, width = image.shape[:2]
    small = np.ascontiguousarray(image[:: _SHRINK // 2, :: _SHRINK // 2])
    small = cv2.resize(
        small, (-(-width // _SHRINK), -(-height // _SHRINK)), None, 0, 0, cv2.INTER_AREA
    )
    margin = _BACKGROUND_SIDE // 2
    small = cv2.copyMakeBorder(small, *[margin] * 4, cv2.BORDER_REFLECT)
    small = cv2.medianBlur(small, _BACKGROUND_SIDE)[margin:-margin, margin:-margin]
    small = cv2.blur(small.astype(np.float32), (3, 3))
    gain = 1 / (_KNEE * (small.mean(axis=2) + _DARKNESS))
    background = cv2.resize(small, (width, height))
    contrast = cv2.subtract(image, background, dtype=cv2.CV_32F)
    contrast *= cv2.resize(cv2.merge([gain] * 3), (width, height))
    squeezed = np.arcsinh(contrast, out=contrast)
    return cv2.convertScaleAbs(squeezed.clip(-_LIMIT, _LIMIT), alpha=127 / _LIMIT, beta=128)


def regained(gain: float) -> np.ndarray:
    """A look-up table that multiplies the contrast of a flattened image."""
    squeezed = np.arcsinh(gain * np.sinh((np.arange(256) - 128) * _LIMIT / 127))
    return (128.5 + squeezed * 127 / _LIMIT).clip(0, 255).astype(np.uint8)


def outline_basis(points: int) -> np.ndarray:
    """(2 orders, points, 2): an outline is this, weighted by the OUTLINE channels."""
    waves = np.exp(2j * np.pi * np.outer(ORDERS, np.arange(points) / points))
    waves = np.concatenate([waves, 1j * waves])
    return np.stack([waves.real, waves.imag], axis=-1).astype(np.float32)


def resampled(line: np.ndarray, count: int) -> np.ndarray:
    """`count` points at even steps along a line, its ends included."""
    along = np.concatenate([[0], np.hypot(*np.diff(line, axis=0).T).cumsum()])
    stations = np.linspace(0, along[-1], count)
    return np.column_stack([np.interp(stations, along, axis) for axis in line.T])


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
