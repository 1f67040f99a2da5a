"""Straightened views along lines, and the centring of lines on the tubes that they follow.

Points are complex, x + iy, counted from the first pixel's centre. A line is the last axis of an
array of points. Distances are in units of a 64th of a body, and `unit` is that in pixels.
"""

from functools import cache

import cv2
import numpy as np

UNITS_A_BODY = 64
STATIONS = 25  # points of a line
NO_POINT = complex(np.nan, np.nan)
# Half of the widest tube, with its blur.
HALF_WIDTH = 8
# The furthest that one round of centring moves a point.
_SHIFT = 5
_STIFFNESS = 5e3


def sample(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The image's values at an array of points of any shape."""
    if not points.size:
        return np.empty(points.shape, np.float32)
    places = points.astype(np.complex64, copy=False).reshape(len(points), -1, 1).view(np.float32)
    values = cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(points.shape).astype(np.float32)


def across(grey: np.ndarray, points: np.ndarray, sideways: np.ndarray, reach: int) -> np.ndarray:
    """(..., 2 * reach + 1) values through each point, in steps of its vector in `sideways`."""
    steps = np.arange(-reach, reach + 1, dtype=np.complex64)
    offsets = sideways.astype(np.complex64)[..., None] * steps
    return sample(grey, points.astype(np.complex64)[..., None] + offsets)


def normals(lines: np.ndarray) -> np.ndarray:
    return 1j * np.sign(np.gradient(lines, axis=-1))


def lengths(lines: np.ndarray) -> np.ndarray:
    return abs(np.diff(lines)).sum(axis=-1)


def respaced(path: np.ndarray) -> np.ndarray:
    """One line, of any number of points, as STATIONS evenly spaced ones."""
    along = np.concatenate([[0], abs(path[1:] - path[:-1]).cumsum()])
    return np.interp(np.arange(STATIONS) * along[-1] / (STATIONS - 1), along, path)


def middle(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The upper median, which on short rows takes a fifth of `np.median`'s time."""
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)


@cache
def smoother(count: int, width: float) -> np.ndarray:
    """The matrix that averages `count` values with Gaussian weights."""
    weights = np.exp(-0.5 * ((np.arange(count)[:, None] - np.arange(count)) / width) ** 2)
    # Rounding spares the products subnormal numbers, which are slow.
    return (weights / weights.sum(axis=1, keepdims=True)).round(6).astype(np.float32)


def centre(grey: np.ndarray, lines: np.ndarray, unit: float) -> np.ndarray:
    """(T, STATIONS) lines moved towards their tubes' middles, and smoothed. Their ends stay."""
    sideways, identity = unit * normals(lines), np.eye(STATIONS)
    strips = smoother(STATIONS, 1.5) @ across(grey, lines, sideways, HALF_WIDTH + _SHIFT)
    shifts, weights = _axes_of_symmetry(strips)
    targets = lines + shifts * sideways
    targets[:, [0, -1]], weights[:, [0, -1]] = lines[:, [0, -1]], 1e6
    # Third differences resist a change of curvature. Second ones would straighten arcs.
    bending = np.diff(identity, 3, axis=0)
    spacing = lengths(lines) / unit / (STATIONS - 1)
    stiffness = (_STIFFNESS / spacing**6).clip(3, 2e3)
    system = weights[..., None] * identity + stiffness[:, None, None] * (bending.T @ bending)
    return np.linalg.solve(system, (weights * targets)[..., None].view(float)).view(complex)[..., 0]


def is_unbroken(strips: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Whether edges run along each (STATIONS, U) strip, above the noise and with no long gap."""
    slopes = strips[..., 2:] - strips[..., :-2]
    # Noise does not repeat a few units further on, but a tube's edges do.
    lags = np.ceil(4 * (STATIONS - 1) / length).clip(1, STATIONS // 3).astype(int)[:, None]
    places = np.arange(STATIONS)
    others = np.where(places + lags < STATIONS - 2, places + lags, places - lags)
    repeated = (slopes * slopes[np.arange(len(strips))[:, None], others]).sum(axis=-1)
    evidence = np.sort((repeated @ smoother(STATIONS, 1).T)[:, 2:-2])
    usual, weak = middle(evidence), evidence[:, STATIONS // 6]
    return (usual > 0.3 * middle((slopes**2).sum(axis=-1))) & (weak > 0.08 * usual)


def _axes_of_symmetry(strips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, P) shifts to where edges pair off on either side, and how far to trust each."""
    slopes = np.ascontiguousarray(np.moveaxis(strips[..., 2:] - strips[..., :-2], -1, 0))
    slopes /= np.sqrt(abs(slopes) + 1e-3)  # or a body's strong edge would outweigh the tube's
    shifts = np.arange(-_SHIFT, _SHIFT + 1, dtype=np.float32)
    first, scores = HALF_WIDTH - 1, np.zeros((len(shifts), *strips.shape[:2]), np.float32)
    for radius in range(1, HALF_WIDTH):
        pairs = slopes[first - radius :][: len(shifts)] * slopes[first + radius :][: len(shifts)]
        # A tube's two edges slope opposite ways, except under oblique light.
        scores += abs(pairs) - 0.2 * pairs
    scores *= np.exp(-0.5 * (shifts / 4) ** 2)[:, None, None]
    best = scores.max(axis=0) + 1e-6
    votes = np.square(np.square(np.square(scores / best + 0.01)))
    shift = np.tensordot(shifts, votes, 1) / votes.sum(axis=0)
    weights = (best / middle(best)[:, None]).clip(0.01, 1)
    return shift, weights / (1 + (shift / 3) ** 2)
