"""The spores or bundles of one image, as arrays of one length."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from .geometry import enclosing_box
from .lines import Lines, Selection, Tubes

KEYPOINT_NAMES = ("Head1", "Head2", "Tail1", "Tail2")
# A spore's ends look alike: indexing its keypoints with this describes the same spore.
OTHER_END = [1, 0, 3, 2]
NO_TRACK = -1


@dataclass(frozen=True, eq=False)
class Objects:
    """Labelled or predicted objects. One index or mask filters every part together.

    A part is None where no object of the set has it.
    """

    # (N, 4) x0, y0, x1, y1.
    boxes: np.ndarray
    # (N,) index into the field's classes; for predictions, the best-scoring class.
    labels: np.ndarray
    # (N, C) every class's score. None for labels.
    class_scores: np.ndarray | None = None
    # (N, 4, 2) in KEYPOINT_NAMES order, as a person or a keypoint model placed them. A missing
    # point is NaN, and an end without a tube has its Tail on its Head.
    keypoints: np.ndarray | None = None
    # The bodies' outlines. One that is not known has no points.
    contours: Lines | None = None
    tubes: Tubes | None = None
    # (N,) numbers from 1 that an object keeps when others are added or removed.
    ids: np.ndarray | None = None
    # (N,) whether a person set the object, in a field that a model predicted.
    by_person: np.ndarray | None = None
    # (N,) the number that the same spore has in every frame of a series, or NO_TRACK.
    tracks: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(-1, 4))
        object.__setattr__(self, "labels", np.asarray(self.labels, np.int64))
        for name, values in self.parts().items():
            if len(values) != len(self):
                raise ValueError(f"{len(values)} {name} for {len(self)} boxes")

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: Selection) -> Self:
        return type(self)(**{name: part[selection] for name, part in self.parts().items()})

    def parts(self) -> dict[str, Any]:
        """Those that are present, by name."""
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: part for name, part in named.items() if part is not None}

    @property
    def scores(self) -> np.ndarray:
        """(N,) score of the best class; 1 for labels."""
        if self.class_scores is None:
            return np.ones(len(self))
        return self.class_scores.max(axis=1)

    @property
    def numbers(self) -> np.ndarray:
        """(N,) what tables, overlays and label files call each object: its id, or its place."""
        return np.arange(1, len(self) + 1) if self.ids is None else self.ids

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        """`move` maps (..., 2) points to their new places. Boxes enclose their moved corners."""
        corners = self.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        return replace(
            self,
            boxes=enclosing_box(move(corners)),
            keypoints=None if self.keypoints is None else move(self.keypoints),
            contours=None if self.contours is None else self.contours.moved(move),
            tubes=None if self.tubes is None else self.tubes.moved(move),
        )

    @classmethod
    def concatenate(cls, sets: Sequence[Self]) -> Self:
        """Join one or more sets. A part that only some of them have is blank for the others."""
        present = {name: part for each in sets for name, part in each.parts().items()}
        joined = {}
        for name, like in present.items():
            parts = [each._part_or_blank(name, like) for each in sets]
            joined[name] = (np if isinstance(like, np.ndarray) else like).concatenate(parts)
        return cls(**joined)

    def _part_or_blank(self, name: str, like: Any) -> Any:
        if (part := getattr(self, name)) is not None:
            return part
        if name == "class_scores":
            return np.eye(like.shape[1], dtype=like.dtype)[self.labels]
        if isinstance(like, np.ndarray):
            blank = dict(keypoints=np.nan, ids=0, by_person=False, tracks=NO_TRACK)[name]
            return np.full((len(self), *like.shape[1:]), blank, like.dtype)
        return like.pack([()] * len(self))

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything as plain arrays, for `from_arrays`."""
        arrays = self.parts()
        if (contours := arrays.pop("contours", None)) is not None:
            arrays |= {"contours.points": contours.points, "contours.offsets": contours.offsets}
        if (tubes := arrays.pop("tubes", None)) is not None:
            arrays |= {"tubes.points": tubes.lines.points, "tubes.lines": tubes.lines.offsets}
            arrays |= {"tubes.parents": tubes.parents, "tubes.offsets": tubes.offsets}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        parts: dict[str, Any] = {name: part for name, part in arrays.items() if "." not in name}
        if "contours.points" in arrays:
            parts["contours"] = Lines(arrays["contours.points"], arrays["contours.offsets"])
        if "tubes.points" in arrays:
            lines = Lines(arrays["tubes.points"], arrays["tubes.lines"])
            parts["tubes"] = Tubes(lines, arrays["tubes.parents"], arrays["tubes.offsets"])
        return cls(**parts)
