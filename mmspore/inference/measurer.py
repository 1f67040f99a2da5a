"""The scale, the detector, then the keypoint model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspore.records import Objects
from mmspore.records.bodies import without_collapsed_bodies

from .detection import detect
from .keypoints import locate_keypoints
from .runtime import Runtime
from .scale import Loader, can_find_scale, detect_at_own_scale, find_diameter


class Measurer:
    """Turns RGB images into records. `score` and `diameter` override the model's own."""

    def __init__(
        self,
        detector: Runtime,
        keypoints: Runtime | None = None,
        score: float | None = None,
        diameter: float | None = None,
    ) -> None:
        self._detector, self._keypoints = detector, keypoints
        self.detector = detector.spec
        self.keypoints = keypoints.spec if keypoints else None
        self.score_threshold = self.detector.score_threshold if score is None else score
        self.finds_scale = diameter is None and can_find_scale(self.detector)
        # Body length in px wherever none is found. None for a model that takes whole images.
        self.diameter = diameter or self.detector.diameter

    def __call__(self, image: np.ndarray, germinated: Sequence[str] | None = None) -> Objects:
        """Spores of the `germinated` classes (by default the model's) get keypoints."""
        return self.measure(image, germinated, self.find_diameter([lambda: image]))[0]

    def find_diameter(
        self, images: Sequence[Loader], um_per_px: float | None = None
    ) -> float | None:
        """The body length in a sample of images of one size, for `measure` to expect."""
        if not self.finds_scale:
            return None
        microns = self.detector.body_microns
        return find_diameter(self._detector, images, microns and um_per_px and microns / um_per_px)

    def measure(
        self, image: np.ndarray, germinated: Sequence[str] | None, expected: float | None
    ) -> tuple[Objects, float | None]:
        """The objects, and the body length in px at which they were looked for."""
        diameter = expected or self.diameter
        if self.finds_scale and diameter:
            found, diameter = detect_at_own_scale(
                self._detector, image, self.score_threshold, diameter
            )
        else:
            found = detect(self._detector, image, self.score_threshold, diameter)
        if self._keypoints is None:
            return found, diameter
        names = self.detector.germinated if germinated is None else germinated
        with_tubes = np.isin(self.detector.classes, names or [])[found.labels]
        keypoints = np.full((len(found), 4, 2), np.nan)
        keypoints[with_tubes], _ = locate_keypoints(self._keypoints, image, found.boxes[with_tubes])
        return without_collapsed_bodies(replace(found, keypoints=keypoints)), diameter
