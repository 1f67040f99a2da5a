"""Reading the germling network's maps between their cells. Points are x + iy, in pixels."""

import cv2
import numpy as np
from scipy import ndimage

from . import maps


def find_peaks(plane: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The local maxima of a fine map and their heights, highest first."""
    found = cv2.findNonZero(
        ((plane >= cv2.dilate(plane, np.ones((3, 3)))) & (plane > least)).view("u1")
    )
    columns, rows = np.empty((2, 0), int) if found is None else found.reshape(-1, 2).T
    places, heights = cell_centres(columns, rows), plane[rows, columns]
    for axis in 1, 1j:
        before, after = (sample(plane, places + side * axis * maps.FINE_STRIDE) for side in (-1, 1))
        places = places + axis * maps.FINE_STRIDE * summit(before, heights, after).clip(-0.5, 0.5)
    # Cells that tie for a peak point to the same place.
    order = np.unique(places.round(2), return_index=True)[1]
    order = order[np.argsort(-heights[order], kind="stable")]
    return places[order], heights[order]


def cell_centres(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (columns + 0.5 + 1j * (rows + 0.5)) * maps.FINE_STRIDE


def sample(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A fine map, interpolated."""
    places = np.array([points.imag, points.real]) / maps.FINE_STRIDE - 0.5
    return np.asarray(ndimage.map_coordinates(plane, places, order=1, mode="nearest"))


def coarse_cells(coarse: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, C) the values of the coarse cell that each point is in, and (P,) that cell's centre."""
    rows = (points.imag // maps.COARSE_STRIDE).astype(int).clip(0, coarse.shape[1] - 1)
    columns = (points.real // maps.COARSE_STRIDE).astype(int).clip(0, coarse.shape[2] - 1)
    return coarse[:, rows, columns].T, (columns + 0.5 + 1j * (rows + 0.5)) * maps.COARSE_STRIDE


def summit(before: np.ndarray, middle: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where a Gaussian through three evenly spaced heights peaks, in steps from the middle."""
    low, mid, high = (np.log(np.maximum(v, 1e-4)) for v in (before, middle, after))
    return np.asarray((high - low) / (2 * np.maximum(2 * mid - low - high, 1e-3)))


def as_xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
