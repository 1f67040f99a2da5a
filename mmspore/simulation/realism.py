"""NIQE and BRISQUE: how natural an image's local contrast is. Lower is better in both.

brisque_svr.npz holds the support vectors and feature ranges of the default model in the
`brisque` package 0.2.0 (Rehan Guha, Apache-2.0), converted to arrays. The package itself needs
libsvm, which has to be compiled.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.special import gamma

PATCH = 96
BRISQUE_PARAMETERS = "the default SVR of the brisque package 0.2.0"
_FEATURES = 36
_SHAPES = np.arange(0.2, 10, 0.001)
# (E|x|)² / E[x²] of a generalised Gaussian of each shape. It rises with the shape.
_MOMENT_RATIOS = gamma(2 / _SHAPES) ** 2 / (gamma(1 / _SHAPES) * gamma(3 / _SHAPES))
# To the right, below, below right and above right.
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (-1, 1))


@dataclass(frozen=True, eq=False)
class Statistics:
    """An image's features: (36,) of the whole, and (N, 36) of its patches that are not blank."""

    whole: np.ndarray
    patches: np.ndarray


def scene_statistics(image: np.ndarray) -> Statistics:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_CUBIC)
    rows, columns = np.array(grey.shape) // PATCH
    whole, patches = [], []
    for picture, side in ((grey, PATCH), (half, PATCH // 2)):
        values = _normalised(picture)
        whole.append(_features(values[None])[0])
        blocks = values[: rows * side, : columns * side].reshape(rows, side, columns, side)
        patches.append(_features(blocks.swapaxes(1, 2).reshape(-1, side, side)))
    features = np.hstack(patches)
    return Statistics(np.concatenate(whole), features[np.isfinite(features).all(axis=1)])


def brisque(statistics: Statistics) -> float:
    model = _brisque_model()
    scaled = 2 * (statistics.whole - model["lowest"]) / (model["highest"] - model["lowest"]) - 1
    kernel = np.exp(-model["gamma"] * ((model["vectors"] - scaled) ** 2).sum(axis=1))
    return float(model["weights"] @ kernel - model["rho"])


def niqe(statistics: Statistics, pristine: np.ndarray) -> float:
    """Distance from the (M, 36) `pristine` patches. NaN if there are too few for a covariance."""
    if len(statistics.patches) < 2 or len(pristine) <= _FEATURES:
        return np.nan
    difference = statistics.patches.mean(axis=0) - pristine.mean(axis=0)
    covariance = (np.cov(statistics.patches.T) + np.cov(pristine.T)) / 2
    return float(np.sqrt(difference @ np.linalg.pinv(covariance, hermitian=True) @ difference))


@cache
def _brisque_model() -> dict[str, np.ndarray]:
    with np.load(Path(__file__).with_name("brisque_svr.npz")) as arrays:
        return dict(arrays)


def _normalised(grey: np.ndarray) -> np.ndarray:
    """(I - μ) / (σ + 1) in a 7×7 Gaussian window."""
    grey = grey - np.round(grey.mean())  # keeps the squares within float32's precision
    mean = cv2.GaussianBlur(grey, (7, 7), 7 / 6)
    variance = cv2.GaussianBlur(grey * grey, (7, 7), 7 / 6) - mean * mean
    return (grey - mean) / (np.sqrt(np.abs(variance)) + 1)


def _features(blocks: np.ndarray) -> np.ndarray:
    """(N, H, W) normalised values to (N, 18): their own fit, then one for each neighbour."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shape, _, left, right = _fit(blocks)
        columns = [shape, (left + right) / 2]
        for shift in _NEIGHBOURS:
            columns += _fit(blocks * np.roll(blocks, shift, axis=(1, 2)))
    return np.column_stack(columns)


def _fit(blocks: np.ndarray) -> list[np.ndarray]:
    """Shape, mean, and left and right variances of an asymmetric generalised Gaussian."""
    count = blocks.shape[1] * blocks.shape[2]
    negative = np.minimum(blocks, 0)
    negatives = np.count_nonzero(negative, axis=(1, 2))
    squares, left_squares = (
        np.square(x).sum(axis=(1, 2)).astype(float) for x in (blocks, negative)
    )
    left, right = left_squares / negatives, (squares - left_squares) / (count - negatives)
    skew = np.sqrt(left / right)
    ratio = np.abs(blocks).sum(axis=(1, 2)) ** 2 / (count * squares)
    ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = np.interp(ratio, _MOMENT_RATIOS, _SHAPES)
    mean = (np.sqrt(right) - np.sqrt(left)) * np.sqrt(np.interp(shape, _SHAPES, _MOMENT_RATIOS))
    return [shape, mean, left, right]
