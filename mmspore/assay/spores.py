"""From a field's records to each spore's call, lengths and flags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmspore.records import Field, class_key
from mmspore.records.geometry import body_lengths, tube_lengths

from .rules import ANY_TUBE, Rule
from .tally import Tally

EDGE_PX = 2.0
# In body lengths. A curved body can touch the edge while its Heads lie this far inside.
HEAD_MARGIN = 0.1
# In body lengths. The tip of a cut tube is seldom placed on the very last pixel.
TAIL_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class Spores:
    """(N,) arrays in the order of the field's objects. What was not measured is NaN."""

    counted: np.ndarray
    # 0 or 1; NaN where the classes do not tell.
    germinated: np.ndarray
    # In µm if calibrated, otherwise in px. `tube_length` is both tubes together.
    body_length: np.ndarray
    tube_length: np.ndarray
    degree: np.ndarray
    # Masks by name: edge, cut_tube, short_tube and missing_points.
    flags: dict[str, np.ndarray]
    has_rate: bool
    has_points: bool

    def tally(self) -> Tally:
        """The field's count, rate and degree. Tallies add up to those of larger groups."""
        measured = self.counted & (self.germinated == 1) & np.isfinite(self.degree)
        return Tally(
            spores=int(self.counted.sum()),
            germinated=float(self.germinated[self.counted].sum()) if self.has_rate else np.nan,
            has_points=self.has_points,
            values={"degree": self.degree[measured], "tube_length": self.tube_length[measured]},
            cut=self.flags["cut_tube"][measured],
        )


def measure_spores(
    field: Field,
    germinated: Sequence[str] | None,
    rule: Rule = ANY_TUBE,
    um_per_px: float | None = None,
) -> Spores:
    """Apply the border rule and `rule`. `germinated` names the classes that have a visible tube."""
    objects = field.objects
    has_points = objects.keypoints is not None and germinated is not None
    rule.check_points(has_points)
    keys = {class_key(name) for name in germinated or ()}
    visible = np.array([class_key(name) in keys for name in field.classes], bool)[objects.labels]
    points = objects.keypoints
    if points is None:
        points = np.full((len(objects), 4, 2), np.nan)
    body, tubes = body_lengths(points), tube_lengths(points)
    at_edge, cut_ends = _edge_contacts(field, points, body, tubes)
    cut_tube = visible & cut_ends
    tube = np.where(visible, tubes.sum(axis=1), 0.0 if has_points else np.nan)
    degree = np.where(visible, 100 * tube / body, tube)

    # Where a tube cannot be measured whole, the class decides.
    longest = tubes.max(axis=1) * (1 + 1e-9)
    short = visible & ~cut_tube & (longest < rule.min_pixels(body, um_per_px))
    degree[short] = 0
    return Spores(
        counted=~at_edge if objects.keypoints is not None else np.ones(len(objects), bool),
        germinated=np.where(visible & ~short, 1.0, np.nan if germinated is None else 0.0),
        body_length=body * (um_per_px or 1),
        tube_length=tube * (um_per_px or 1),
        degree=degree,
        flags={
            "edge": at_edge,
            "cut_tube": cut_tube,
            "short_tube": short,
            "missing_points": np.isnan(degree) & has_points,
        },
        has_rate=germinated is not None,
        has_points=has_points,
    )


def _edge_contacts(
    field: Field, points: np.ndarray, body: np.ndarray, tubes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(N,) masks of the spores whose body is cut by the image's edge, and whose tube is."""
    size, boxes = np.array([field.width, field.height]), field.objects.boxes
    # The last axis holds the distances to the left, top, right and bottom edges.
    box_touches = np.concatenate([boxes[:, :2], size - boxes[:, 2:]], axis=1) <= EDGE_PX
    gaps = np.concatenate([points, size - points], axis=2)
    head_gaps = gaps[:, :2].min(axis=1)
    tail_margin = np.fmax(TAIL_MARGIN * body, EDGE_PX)[:, None, None]
    tube_touches = ((gaps[:, 2:] <= tail_margin) & (tubes > 0)[..., None]).any(axis=1)
    # A box may hold the tubes. Where one runs to an edge, the box says nothing about the body.
    head_margin = np.where(tube_touches, EDGE_PX, np.fmax(HEAD_MARGIN * body, EDGE_PX)[:, None])
    body_touches = box_touches & (np.isnan(head_gaps) | (head_gaps <= head_margin))
    return body_touches.any(axis=1), tube_touches.any(axis=1)
