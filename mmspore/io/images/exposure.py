"""From a camera's numbers to 8 bits, whatever their zero, their unit and their few wild pixels."""

import cv2
import numpy as np

_SAMPLE = 400_000  # values
# The greys that the darkest and the brightest parts of a field get.
_DARK, _BRIGHT = 24, 240
# The share of values at each end that may be hot pixels or a speck; at most so many of them.
_STRAY_SHARE, _STRAYS = 0.001, 25
# The rest is in standard deviations of the noise. A range below _CLEAR is hardly more than noise,
# a jump of _GAP is one that no lens makes, and values within _NEAR may be a lone spore's.
_CLEAR, _GAP, _NEAR = 24, 10, 100


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Stretch the range of the field itself. One that shows only noise stays flat."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype not in (np.uint16, np.int16, np.float32):
        pixels = pixels.astype(np.float64)
    rows = pixels[:: -(-pixels.size // _SAMPLE)].astype(np.float64)
    rows[np.isinf(rows)] = np.nan
    values = np.sort(rows[~np.isnan(rows)])
    if not len(values) or values[0] == values[-1]:
        return np.full(pixels.shape, (_DARK + _BRIGHT) // 2, np.uint8)
    noise, middle = _noise(rows), values[len(values) // 2]
    low, high = _range(values, noise)
    # Fading as the cube leaves noise under one grey level, and spares all that stands out of it.
    fade = min(1, (high - low) / (_CLEAR * noise)) ** 3 if noise else 1
    stretch = (_BRIGHT - _DARK) / (high - low)
    gain, grey = stretch * fade, _DARK + stretch * (middle - low)
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels, nan=middle).clip(middle - 255 / gain, middle + 255 / gain)
    # In whole numbers the difference is exact, so that an offset changes no pixel.
    levels = np.subtract(pixels, middle, dtype=np.result_type(pixels, np.float32))
    return cv2.addWeighted(levels, gain, levels, 0, grey, dtype=cv2.CV_8U)


def _noise(rows: np.ndarray) -> float:
    """From pixels two apart, since a colour camera blends neighbours. Edges are left out."""
    steps = abs(rows[:, 2:] - rows[:, :-2])
    steps = np.sort(steps[~np.isnan(steps)])
    # The lower nine tenths of such steps average 0.93 σ.
    return float(steps[: len(steps) * 9 // 10].mean()) / 0.93 if len(steps) > 1 else 0


def _range(values: np.ndarray, noise: float) -> tuple[float, float]:
    """Of sorted values, less what is burnt in, like a scale bar, or far brighter than the rest."""
    whole = values[0], values[-1]
    first, last = values.searchsorted(values[0], "right"), values.searchsorted(values[-1]) - 1
    if first < last:
        # What is burnt in has one value, and no blurred edge that leads up to it.
        gap = max(_GAP * noise, (values[last] - values[first]) / 10)
        is_apart = values[first] - values[0] > gap, values[-1] - values[last] > gap
        values = values[first if is_apart[0] else 0 : last + 1 if is_apart[1] else None]
    low, high = values[len(values) // 200], values[-1 - len(values) // 200]
    reach = max(high - low, _NEAR * noise)
    # Specks are bright. What lies far below the rest is more likely the only spore.
    start, stop = values.searchsorted(low - 10 * reach), values.searchsorted(high + reach, "right")
    values = values[start:stop]
    strays = min(_STRAYS, int(_STRAY_SHARE * len(values)))
    low, high = values[strays], values[-1 - strays]
    return (low, high) if high > low else whole
