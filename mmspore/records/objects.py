"""The spores or bundles of one image, as arrays of one length."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

KEYPOINT_NAMES = ("Head1", "Head2", "Tail1", "Tail2")
# A spore's ends look alike: indexing its keypoints with this describes the same spore.
OTHER_END = [1, 0, 3, 2]


@dataclass(frozen=True, eq=False)
class Objects:
    """Labelled or predicted objects. One index or mask filters every array together."""

    # (N, 4) x0, y0, x1, y1.
    boxes: np.ndarray
    # (N,) index into the field's classes; for predictions, the best-scoring class.
    labels: np.ndarray
    # (N, C) every class's score. None for labels.
    class_scores: np.ndarray | None = None
    # (N, 4, 2) in KEYPOINT_NAMES order; a missing point is NaN, and an end without a tube has its
    # Tail on its Head. None where the data set or the model has no keypoints at all.
    keypoints: np.ndarray | None = None
    # (N,) object array of (P, 2) outlines, or None entries. Build it with `pack_contours`.
    contours: np.ndarray | None = None
    # (N, 2, 1 + B, P, 2) centre lines: for each end its tube, from Head to Tail, then that tube's
    # side branches, from fork to tip. NaN where there is none, or it could not be followed.
    traces: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(-1, 4))
        object.__setattr__(self, "labels", np.asarray(self.labels, np.int64))
        for name, values in self.arrays().items():
            if len(values) != len(self):
                raise ValueError(f"{len(values)} {name} for {len(self)} boxes")

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: np.ndarray | slice | list[int]) -> Self:
        return type(self)(**{name: values[selection] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that are present, by name."""
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in named.items() if values is not None}

    @property
    def scores(self) -> np.ndarray:
        """(N,) score of the best class; 1 for labels."""
        if self.class_scores is None:
            return np.ones(len(self))
        return self.class_scores.max(axis=1)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more sets that hold the same arrays."""
        names = parts[0].arrays()
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})

    @staticmethod
    def pack_contours(contours: Sequence[np.ndarray | None]) -> np.ndarray:
        return np.fromiter(contours, dtype=object, count=len(contours))
