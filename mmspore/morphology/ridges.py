"""The centre-line map as a graph of short directed steps, on which going straight is cheap.

A node is a place and a heading, so two tubes that cross share no node. Points and headings are
x + iy, in the network's pixels.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from . import maps
from .peaks import as_xy, cell_centres, coarse_cells, sample, summit

_LEAST_LINE, _SURE_LINE = 0.1, 0.55
_LEAST_DIRECTION = 0.3
_HEADINGS = np.exp(2j * np.pi * np.arange(maps.DIRECTIONS) / maps.DIRECTIONS)
_STEP, _LEAP = 4.5, 15  # px: the longest step along an unbroken line, and across a gap
_SHARPEST = 0.95  # radians between a step and the heading at either end
_SHORTEST_RULING, _RULED_WITHIN = 300, 0.5  # px
_MOST_RULINGS = 200  # candidates
# Costs: of a pixel, more where it is faint, in a gap or against the growth; of a squared radian.
_PIXEL_COST, _FAINT_COST, _GAP_COST, _BACKWARD_COST, _TURN_COST = 0.004, 0.035, 0.09, 0.025, 1.5


@dataclass(frozen=True, eq=False)
class Nodes:
    places: np.ndarray
    headings: np.ndarray  # of length 1, or 0 where any heading will do
    tolls: np.ndarray  # the cost of a pixel here

    def __len__(self) -> int:
        return len(self.places)

    def __add__(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, parts))

    @classmethod
    def at(cls, places: np.ndarray, headings: np.ndarray) -> Self:
        return cls(places, headings, np.full(len(places), _PIXEL_COST))

    @classmethod
    def any_way(cls, places: np.ndarray) -> Self:
        return cls.at(places, np.zeros_like(places))


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(abs(vectors), 1e-9))


def growth_at(coarse: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The mean direction of growth, which is shorter where the network is less sure."""
    chances = coarse_cells(coarse[: maps.DIRECTIONS], places)[0]
    return np.asarray(chances @ _HEADINGS / np.maximum(chances.sum(axis=1), 1e-6))


def ridge_nodes(fine: np.ndarray, coarse: np.ndarray, with_rulings: bool = False) -> Nodes:
    """A node about every 2 px along every centre line, for each way along it."""
    line, half = fine[maps.LINE], maps.DIRECTIONS // 2
    found = cv2.findNonZero((line > _LEAST_LINE).view(np.uint8))
    columns, rows = np.empty((2, 0), int) if found is None else found.reshape(-1, 2).T
    places = cell_centres(columns, rows)
    chances = coarse_cells(coarse[: maps.DIRECTIONS], places)[0]
    either = chances[:, :half] + chances[:, half:]
    before, after = np.roll(either, 1, axis=1), np.roll(either, -1, axis=1)
    least = np.minimum(_LEAST_DIRECTION, either.max(axis=1, keepdims=True, initial=0))
    cells, bins = np.nonzero((either > before) & (either >= after) & (either >= least))
    low, middle, high = (values[cells, bins] for values in (before, either, after))
    headings = np.exp(1j * np.pi / half * (bins + (high - low) / (low + middle + high)))
    forward = chances[cells, bins] / middle

    places, heights = places[cells], line[rows, columns][cells]
    across = 1j * headings * maps.FINE_STRIDE
    left, right = sample(line, places - across), sample(line, places + across)
    offsets = summit(left, heights, right)
    # One cell in each row or column holds the crest.
    on = abs(offsets) <= 0.55 * np.maximum(abs(headings.real), abs(headings.imag))
    places, headings, forward = (places + offsets * across)[on], headings[on], forward[on]
    free = slice(None) if with_rulings else ~_on_rulings(places, headings, line.shape)
    places, headings, forward, heights = (v[free] for v in (places, headings, forward, heights[on]))
    tolls = _PIXEL_COST + _FAINT_COST * np.log(_SURE_LINE / heights).clip(0)
    doubts = np.log(0.3 / np.maximum([forward, 1 - forward], 0.02)).clip(0)
    return Nodes(
        np.tile(places, 2),
        np.concatenate([headings, -headings]),
        (tolls + _BACKWARD_COST * doubts).ravel(),
    )


def _on_rulings(places: np.ndarray, headings: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which nodes lie on a counting chamber's lines. No tube runs so far dead straight."""
    cells = places / maps.FINE_STRIDE
    marks, ruled = np.zeros(shape, np.uint8), np.zeros(len(places), bool)
    marks[
        cells.imag.astype(int).clip(0, shape[0] - 1), cells.real.astype(int).clip(0, shape[1] - 1)
    ] = 1
    least = max(_SHORTEST_RULING // maps.FINE_STRIDE, min(shape) // 3)
    found = cv2.HoughLines(marks, 1, np.pi / 720, least // 2)
    for offset, angle in () if found is None else found.reshape(-1, 2)[:_MOST_RULINGS]:
        turn = np.exp(-1j * angle)
        local = (cells - 0.5 - 0.5j) * turn - offset
        near = np.flatnonzero((abs(local.real) < 1.5) & (abs((headings * turn).real) < 0.25))
        if len(near) >= least:
            along, across = local.imag[near], local.real[near]
            strays = abs(across - np.polyval(np.polyfit(along, across, 1), along))
            covered = np.unique(along[strays < _RULED_WITHIN / maps.FINE_STRIDE].round())
            ruled[near] |= len(covered) >= least
    return ruled


def link(nodes: Nodes, sources: np.ndarray, sinks: np.ndarray) -> csr_array:
    """The cost of each step. No step leads to one of `sources`, or from one of `sinks`."""
    pairs = KDTree(as_xy(nodes.places)).query_pairs(_LEAP, output_type="ndarray")
    start, stop = np.concatenate([pairs, pairs[:, ::-1]]).T
    steps = nodes.places[stop] - nodes.places[start]
    ahead = (steps * nodes.headings[start].conj()).real >= 0
    start, stop, steps = start[ahead], stop[ahead], steps[ahead]
    ahead = ((steps * nodes.headings[stop].conj()).real >= 0) & ~sinks[start] & ~sources[stop]
    start, stop, steps = start[ahead], stop[ahead], steps[ahead]

    lengths, at_end = abs(steps), sources[start] | sinks[stop]
    # Adding zero turns -0.0, whose angle is π, into 0.
    turns = abs(np.angle(steps * nodes.headings[[start, stop]].conj() + 0.0))
    # Roots and tips are placed less exactly than the lines.
    turns *= np.where(at_end, 0.6, 1)
    costs = lengths * (nodes.tolls[start] + nodes.tolls[stop]) / 2
    costs += _GAP_COST * (lengths - _STEP).clip(0) + _TURN_COST * (turns**2).sum(axis=0)
    costs += (
        _TURN_COST * np.angle(nodes.headings[start] * nodes.headings[stop].conj() + 0.0) ** 2 / 2
    )
    # A long leap may stray from the line by no more than a short one.
    allowed = (turns.max(axis=0) < _SHARPEST) & (lengths * np.sin(turns.min(axis=0)) < 3.5)
    allowed &= (lengths > 1) | at_end
    return csr_array(
        (costs[allowed] + 1e-6, (start[allowed], stop[allowed])), shape=(len(nodes),) * 2
    )
