"""The detector, then the keypoint model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspore.records import Objects

from .detection import detect
from .keypoints import locate_keypoints
from .runtime import Runtime
from .views import input_scale


class Measurer:
    """Turns RGB images into records. `score` and `diameter` override the model's own."""

    def __init__(
        self,
        detector: Runtime,
        keypoints: Runtime | None = None,
        score: float | None = None,
        diameter: float | None = None,
    ) -> None:
        self._detector, self._keypoints, self._diameter = detector, keypoints, diameter
        self.detector = detector.spec
        self.keypoints = keypoints.spec if keypoints else None
        self.score_threshold = self.detector.score_threshold if score is None else score
        # A whole-image model's scale differs from image to image.
        tiled = self.detector.mode == "tiled"
        self.scale = input_scale(self.detector, 0, 0, diameter) if tiled else None

    def __call__(self, image: np.ndarray, germinated: Sequence[str] | None = None) -> Objects:
        """Spores of the `germinated` classes (by default the model's) get keypoints."""
        found = detect(self._detector, image, self.score_threshold, self._diameter)
        if self._keypoints is None:
            return found
        names = self.detector.germinated if germinated is None else germinated
        with_tubes = np.isin(self.detector.classes, names or [])[found.labels]
        keypoints = np.full((len(found), 4, 2), np.nan)
        keypoints[with_tubes], _ = locate_keypoints(self._keypoints, image, found.boxes[with_tubes])
        return replace(found, keypoints=keypoints)
