"""The scale, the spores, then their points and tubes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspore.assay.shares import follow_field
from mmspore.records import Objects, Tubes, in_classes
from mmspore.records.bodies import four_points, without_collapsed_bodies

from .confidence import CANDIDATE, sure_and_candidates
from .detection import detect
from .keypoints import locate_keypoints
from .runtime import Runtime
from .scale import Loader, can_find_scale, detect_at_own_scale, find_diameter
from .spec import ModelSpec
from .tracing import with_traced_tubes


class Measurer:
    """Turns RGB images into records. `score` and `diameter` override the model's own.

    `tracer` is a germling network, which follows the tubes that `keypoints` points to.
    """

    def __init__(
        self,
        detector: Runtime,
        keypoints: Runtime | None = None,
        score: float | None = None,
        diameter: float | None = None,
        tracer: Runtime | None = None,
    ) -> None:
        self._detector, self._keypoints, self._tracer = detector, keypoints, tracer
        self.detector = detector.spec
        self.keypoints = keypoints.spec if keypoints else None
        self.score_threshold = self.detector.score_threshold if score is None else score
        self.finds_scale = diameter is None and can_find_scale(self.detector)
        # Body length in px wherever none is found. None for a model that takes whole images.
        self.diameter = diameter or self.detector.diameter

    def __call__(self, image: np.ndarray, germinated: Sequence[str] | None = None) -> Objects:
        """Spores of the `germinated` classes (by default the model's) get their tubes measured."""
        found = self.measure(image, germinated, self.find_diameter([lambda: image]))
        return found if found.tubes is None else replace(found, keypoints=four_points(found))

    def measure(
        self, image: np.ndarray, germinated: Sequence[str] | None, expected: float | None
    ) -> Objects:
        found, _ = self.find(image, expected)
        return self.locate(image, called(found, self.detector), germinated)

    def find_diameter(self, images: Sequence[Loader]) -> float | None:
        """The body length in a sample of images of one size, for `find` to expect."""
        return find_diameter(self._detector, images) if self.finds_scale else None

    def find(self, image: np.ndarray, expected: float | None) -> tuple[Objects, dict[str, float]]:
        """The objects with their raw scores, and notes: the body length in px that they were
        sought at, and how many things the model considered and was sure of."""
        diameter, threshold = expected or self.diameter, self.detector.score_threshold
        least = min(self.score_threshold, CANDIDATE * threshold)
        if self.finds_scale and diameter:
            found, diameter = detect_at_own_scale(self._detector, image, least, diameter)
        else:
            found = detect(self._detector, image, least, diameter)
        sure, candidates = sure_and_candidates(found.scores, threshold)
        notes = dict(
            sure=sure, candidates=candidates, **dict(diameter=diameter) if diameter else {}
        )
        return found[found.scores >= self.score_threshold], notes

    def locate(
        self, image: np.ndarray, found: Objects, germinated: Sequence[str] | None
    ) -> Objects:
        """With the keypoints of the germinated spores, if there is a model for them."""
        if self._keypoints is None:
            return found
        names = self.detector.germinated if germinated is None else germinated
        with_tubes = in_classes(self.detector.classes, names)[found.labels]
        keypoints = np.full((len(found), 4, 2), np.nan)
        keypoints[with_tubes], _ = locate_keypoints(self._keypoints, image, found.boxes[with_tubes])
        found = without_collapsed_bodies(replace(found, keypoints=keypoints))
        if self._tracer is None or found.tubes is not None:
            return found
        return with_traced_tubes(self._tracer, image, found, tails_are_final=False)


def called(found: Objects, spec: ModelSpec) -> Objects:
    """Raw detections, with the doubtful calls settled as the model's description asks."""
    if not spec.class_shares:
        return found
    found = follow_field(found, spec.class_shares, spec.score_threshold)
    if found.tubes is None:
        return found
    grown = in_classes(spec.classes, spec.germinated)[found.labels]
    trees = [tree if keeps else () for tree, keeps in zip(found.tubes, grown, strict=True)]
    return replace(found, tubes=Tubes.pack(trees))
