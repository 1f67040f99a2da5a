"""One picture, sharp everywhere, from the focal planes of a field."""

from collections.abc import Iterable

import cv2
import numpy as np

# A plane with twice another's detail gets 2⁸ times its weight, and equal planes are averaged.
_SELECTIVITY = 8


def fuse_planes(planes: Iterable[np.ndarray]) -> np.ndarray:
    """Blend grey or colour planes, which must be in register, by their local detail.

    Only one plane is held at a time. The result has the planes' shape and type.
    """
    for number, plane in enumerate(planes):
        pixels = np.atleast_3d(plane.astype(np.float32))
        if plane.dtype.kind == "f":
            np.nan_to_num(pixels, copy=False, posinf=0, neginf=0)
        detail = _detail(pixels[..., 0] if plane.ndim == 2 else pixels.mean(axis=2))[..., None]
        if number == 0:
            fused, best, total = pixels, detail, np.ones_like(detail)
            continue
        if pixels.shape != fused.shape:
            raise ValueError("its pages differ in shape or colour")
        # Weights are kept relative to the best plane so far, so that they cannot overflow.
        earlier, best = best, np.maximum(best, detail)
        total *= _as_weight(earlier, best)
        total += (weight := _as_weight(detail, best))
        pixels -= fused
        pixels *= np.divide(weight, total, out=weight)
        fused += pixels
        del pixels, detail, weight, earlier  # before the next plane's are made
    fused = fused.reshape(plane.shape)
    return fused if plane.dtype.kind == "f" else fused.round(out=fused).astype(plane.dtype)


def _as_weight(detail: np.ndarray, best: np.ndarray) -> np.ndarray:
    """In place, since several stacks of large planes may be fused at once."""
    detail /= best
    return cv2.pow(detail, _SELECTIVITY, dst=detail).reshape(best.shape)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Local energy of the Laplacian, above 0.

    It is summed over octaves, so that it serves at any magnification. The window is wide enough
    that an object's sharp plane also wins where other planes spread its light.
    """
    level, energies = cv2.GaussianBlur(grey, (0, 0), 1), []
    for _ in range(3):
        energy, level = cv2.Laplacian(level, -1), cv2.pyrDown(level)
        energies.append(cv2.GaussianBlur(np.square(energy, out=energy), (0, 0), 3, dst=energy))
    energy = energies.pop()
    for finer in reversed(energies):
        energy = cv2.scaleAdd(cv2.pyrUp(energy, dstsize=finer.shape[::-1]), 1 / 16, finer, finer)
    return np.add(energy, 1e-20, out=energy)
