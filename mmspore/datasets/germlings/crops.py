"""From a scene to one training sample."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from mmspore.morphology import examples, maps
from mmspore.registry import TRANSFORMS
from mmspore.simulation.species import log_uniform

from .marks import encode
from .scenes import Scene

_EXAMPLES = 3


@TRANSFORMS.register_module()
class GermlingCrop:
    """A square of a scene, turned, mirrored and relit, with its examples and targets.

    `unpictured` and `unguided` are the shares of samples whose examples have only their shapes,
    and that have none, so that one network can also work in those ways.
    """

    def __init__(
        self,
        size: int = 128,
        gain: Sequence[float] = (0.6, 1.7),
        inverted: float = 0.06,
        unpictured: float = 0.25,
        unguided: float = 0.05,
    ) -> None:
        self.size, self.gain, self.inverted = size, gain, inverted
        self.unpictured, self.unguided = unpictured, unguided

    def __call__(self, sample: dict[str, Any]) -> dict[str, np.ndarray]:
        scene, rng, side = sample["scene"], sample["rng"], self.size
        left, top = self._corner(rng, scene)
        mirrored, quarters = bool(rng.integers(2)), int(rng.integers(4))
        sign = -1 if rng.random() < self.inverted else 1
        table = maps.regained(sign * log_uniform(rng, *self.gain))
        colours = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)

        def turned(pixels: np.ndarray) -> np.ndarray:
            pixels = cv2.flip(pixels, 0) if mirrored else pixels
            return cv2.rotate(pixels, quarters - 1) if quarters else pixels

        def relit(pixels: np.ndarray) -> np.ndarray:
            return cv2.transform(cv2.LUT(turned(pixels), table), np.eye(3)[colours])

        window, middle = np.s_[top : top + side, left : left + side], side / 2 * (1 + 1j)
        marks = scene.marks.moved(complex(left, top) + middle, mirrored, 1j**quarters, middle)
        pictures = np.full((_EXAMPLES, examples.SIDE, examples.SIDE, 3), 128, np.uint8)
        numbers = np.zeros((_EXAMPLES, examples.NUMBERS), np.float32)
        if len(scene.shapes) and rng.random() >= self.unguided:
            chosen = rng.integers(len(scene.shapes), size=_EXAMPLES)
            if pictured := len(scene.pictures) > 0 and rng.random() >= self.unpictured:
                pictures = np.stack([relit(picture) for picture in scene.pictures[chosen]])
            shapes = scene.shapes[chosen] * np.exp(rng.normal(0, (0.08, 0.15)))
            numbers = examples.numbers(shapes, pictured)
        known = turned(scene.known[window])[:: maps.FINE_STRIDE, :: maps.FINE_STRIDE]
        images = relit(scene.image[window])
        return dict(
            images=images, pictures=pictures, numbers=numbers, known=known, **encode(marks, side)
        )

    def _corner(self, rng: np.random.Generator, scene: Scene) -> list[int]:
        """Most crops hold a body."""
        room = np.array(scene.image.shape[1::-1]) - self.size
        corner = rng.uniform(0, room + 1)
        if len(scene.marks.outlines) and rng.random() < 0.7:
            centre = scene.marks.outlines[rng.integers(len(scene.marks.outlines))].mean()
            corner = (centre.real, centre.imag) - self.size * rng.uniform(0.15, 0.85, 2)
        return list(corner.clip(0, room).astype(int).tolist())
