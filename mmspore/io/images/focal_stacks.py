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
        pixels = np.nan_to_num(plane.astype(np.float32), copy=False, posinf=0, neginf=0)
        pixels = np.atleast_3d(pixels)
        detail = _detail(pixels.mean(axis=2))[..., None]
        if number == 0:
            fused, best, total = pixels, detail, np.ones_like(detail)
            continue
        if pixels.shape != fused.shape:
            raise ValueError("its pages differ in shape or colour")
        # Weights are kept relative to the best plane so far, so that they cannot overflow.
        new_best = np.maximum(best, detail)
        weight = (detail / new_best) ** _SELECTIVITY
        total, best = total * (best / new_best) ** _SELECTIVITY + weight, new_best
        fused += (pixels - fused) * (weight / total)
    fused = fused.reshape(plane.shape)
    return fused if plane.dtype.kind == "f" else fused.round().astype(plane.dtype)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Local energy of the Laplacian, above 0.

    It is summed over octaves, so that it serves at any magnification. The window is wide enough
    that an object's sharp plane also wins where other planes spread its light.
    """
    level, energies = cv2.GaussianBlur(grey, (0, 0), 1), []
    for _ in range(3):
        energies.append(cv2.GaussianBlur(cv2.Laplacian(level, -1) ** 2, (0, 0), 3))
        level = cv2.pyrDown(level)
    energy = energies.pop()
    for finer in reversed(energies):
        energy = finer + cv2.pyrUp(energy, dstsize=finer.shape[::-1]) / 16
    return energy + 1e-20
