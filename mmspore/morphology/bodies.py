"""Bodies, from the peaks of the centre map. Points are x + iy, in the network's pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from . import maps
from .peaks import as_xy, coarse_cells, find_peaks

OUTLINE_POINTS = 32
_BASIS = maps.outline_basis(OUTLINE_POINTS) @ np.array([1, 1j])
# Two peaks are one body if each is this deep inside the other's outline, as a share of its radius.
_SAME = 0.75


@dataclass(frozen=True, eq=False)
class Bodies:
    outlines: np.ndarray  # (N, OUTLINE_POINTS)
    scores: np.ndarray
    germinated: np.ndarray  # probability

    def __getitem__(self, selection: np.ndarray) -> "Bodies":
        return Bodies(self.outlines[selection], self.scores[selection], self.germinated[selection])


def find_bodies(fine: np.ndarray, coarse: np.ndarray, least_score: float) -> Bodies:
    """Best first."""
    bodies = bodies_at(coarse, *find_peaks(fine[maps.CENTRE], least_score))
    return bodies[_distinct(bodies.outlines)]


def bodies_at(coarse: np.ndarray, centres: np.ndarray, scores: np.ndarray) -> Bodies:
    values, cells = coarse_cells(coarse, centres)
    outlines = cells[:, None] + values[:, maps.OUTLINE] @ _BASIS
    return Bodies(outlines, scores, values[:, maps.GERMINATED])


def _distinct(outlines: np.ndarray) -> np.ndarray:
    series = np.fft.fft(outlines, axis=1) / OUTLINE_POINTS
    centres, mean_radii, stretches = series[:, 0], series[:, 1], series[:, -1]

    def depth(body: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The other's centre in the frame where the body's ellipse is the unit circle."""
        a, b, gap = mean_radii[body], stretches[body], centres[other] - centres[body]
        return abs(a.conj() * gap - b * gap.conj()) / np.maximum(abs(a) ** 2 - abs(b) ** 2, 1e-6)

    pairs = KDTree(as_xy(centres)).query_pairs(1.5 * maps.GIRTH, output_type="ndarray")
    pairs = pairs[np.maximum(depth(*pairs.T), depth(*pairs.T[::-1])) < _SAME]
    kept = np.ones(len(outlines), bool)
    for better, worse in sorted(pairs.tolist()):
        kept[worse] &= not kept[better]
    return kept
