"""A first guess at each tube's course: the best of many smooth curves from its Head to its Tail.

Evidence is the image's edges that run along a curve. That serves dark and bright ridges and pairs
of walls alike, and an object that the curve only crosses gives none. Points and distances are as
in `strips`.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from .strips import STATIONS

# Evidence lies on a grid that turns and scales with the chord, which is the straight line from
# Head to Tail. These are in its cells.
_CHORD, _ROWS, _COLUMNS = 20, 42, 36
_HEAD = complex((_COLUMNS - _CHORD - 1) / 2, (_ROWS - 1) / 2)
_DIRECTIONS = 8
# A curve's direction is a sum of cosines along it. Each one's largest amplitude, and step, in rad.
_WAVES = ((2.2, 0.2), (1.6, 0.32), (1.0, 0.5), (0.7, 0.7))
_STIFFNESS = 0.05
_PIXEL, _BLUR = 1.8, 3.2  # units: how finely edges are looked for, and how widely averaged


class _Curves(NamedTuple):
    # (C, STATIONS) from 0 to 1, and (C,) the cost of their bending.
    lines: np.ndarray
    costs: np.ndarray
    # Curves share most samples, so each pair of a cell and a direction is listed once. A turn is
    # the factor that brings edges of that direction to the real axis.
    cells: np.ndarray
    turns: np.ndarray
    # (S, C) each curve's places in that list.
    samples: np.ndarray


def search_courses(
    grey: np.ndarray, heads: np.ndarray, tails: np.ndarray, unit: float
) -> np.ndarray:
    """(T, STATIONS) lines from (T,) Heads to their Tails."""
    curves, chords = _curves(), tails - heads
    tubes = zip(heads.tolist(), chords.tolist(), strict=True)
    edges = np.stack([_edges(grey, head, chord, unit) for head, chord in tubes], axis=-1)
    # The Tail is known to lie on the tube, so it shows how strong the tube's edges are.
    row, column = int(_HEAD.imag), int(_HEAD.real) + _CHORD
    own = abs(edges[row - 1 : row + 3, column - 2 : column + 2]).max(axis=(0, 1)) + 1e-6
    along = (edges.reshape(-1, len(heads))[curves.cells] * curves.turns[:, None]).real / own
    # The logarithm makes a gap cost more than a stronger neighbour gains.
    evidence = np.log(along.clip(0, 1.5) + 0.1)
    scores = sum(evidence[places] for places in curves.samples) / len(curves.samples)
    best = (scores - curves.costs[:, None]).argmax(axis=0)
    return heads[:, None] + chords[:, None] * curves.lines[best]


def _edges(grey: np.ndarray, head: complex, chord: complex, unit: float) -> np.ndarray:
    """The grid of squared complex gradients, in which a tube's two edges add up."""
    cell = abs(chord) / _CHORD
    finer = min(int(cell / max(1, _PIXEL * unit) + 0.7), 8) or 1
    step = chord / _CHORD / finer
    start = head - (_HEAD * finer + (1 + 1j) * (finer - 1) / 2) * step
    crop = cv2.warpAffine(
        grey,
        np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]]),
        (_COLUMNS * finer, _ROWS * finer),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    gradients = cv2.merge(cv2.spatialGradient(crop)).astype(np.float32)
    squares = np.square(gradients.view(np.complex64)).view(np.float32)
    grid = cv2.resize(squares, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA)
    blur = min(max(_BLUR * unit / cell, 0.7), 3.4)
    size = 2 * round(2 * blur) + 1
    return cv2.GaussianBlur(grid, (size, size), blur).view(np.complex64)[..., 0]


@cache
def _curves() -> _Curves:
    limits, steps = np.transpose(_WAVES)
    axes = [np.arange(-limit, limit + step / 2, step) for limit, step in _WAVES]
    amplitudes = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    amplitudes = amplitudes[np.linalg.norm(amplitudes / (limits + steps / 2), axis=1) < 1]
    orders = np.arange(len(axes)) + 1
    along = (np.arange(STATIONS - 1) + 0.5) / (STATIONS - 1)
    moves = np.exp(1j * (amplitudes @ np.cos(np.pi * orders[:, None] * along)))
    moves /= moves.sum(axis=1, keepdims=True)
    lines = np.pad(moves.cumsum(axis=1), ((0, 0), (1, 0)))

    places = _HEAD + _CHORD * lines[:, 1:-1:2]
    rows = places.imag.round().clip(0, _ROWS - 1)
    columns = places.real.round().clip(0, _COLUMNS - 1)
    angles = np.angle(moves[:, ::2] + moves[:, 1::2])
    directions = (angles / np.pi * _DIRECTIONS).round() % _DIRECTIONS
    codes = ((rows * _COLUMNS + columns) * _DIRECTIONS + directions).astype(int).T
    listed, samples = np.unique(codes, return_inverse=True)
    cells, directions = np.divmod(listed, _DIRECTIONS)
    turns = -np.exp(-2j * np.pi * directions / _DIRECTIONS).astype(np.complex64)
    costs = _STIFFNESS * ((amplitudes * orders) ** 2).sum(axis=1)
    return _Curves(lines, costs, cells, turns, samples.reshape(codes.shape))
