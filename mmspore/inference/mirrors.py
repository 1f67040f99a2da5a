"""Test-time augmentation: a network's view of an image and of its three mirror images."""

import numpy as np

from mmspore.records import OTHER_END

from .runtime import Outputs, Runtime


class MirroredRuntime:
    """A detector's candidates are pooled before NMS, as in MMDetection. A point is their median."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.spec = runtime, runtime.spec

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        views = [self._view(batch, x, y) for x in (False, True) for y in (False, True)]
        if self.spec.task == "detection":
            places, scores = (np.concatenate(part, 1) for part in zip(*views, strict=True))
            return dict(places=places, scores=scores)
        points, scores = (np.stack(part) for part in zip(*views, strict=True))
        # Each view may number a spore's ends its own way.
        other = points[:, :, OTHER_END]
        apart = [np.linalg.norm(each - points[0], axis=-1).sum(-1) for each in (points, other)]
        swapped = (apart[1] < apart[0])[..., None]
        points = np.where(swapped[..., None], other, points)
        scores = np.where(swapped, scores[:, :, OTHER_END], scores)
        return dict(places=np.median(points, 0), scores=scores.mean(0))

    def _view(self, batch: np.ndarray, x: bool, y: bool) -> tuple[np.ndarray, np.ndarray]:
        found = self.runtime(np.ascontiguousarray(batch[:, :: 1 - 2 * y, :: 1 - 2 * x]))
        places = found["places"]
        points = places.reshape(*places.shape[:2], places.shape[2] // 2, 2)
        points = np.where([x, y], np.array(batch.shape[2:0:-1], np.float32) - points, points)
        # Sorting puts a box's low corner first again.
        return np.sort(points, axis=2).reshape(places.shape), found["scores"]
