"""From a field's records to each spore's call, lengths and flags."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmspore.records import Field, Objects, class_key
from mmspore.records.geometry import (
    body_lengths,
    box_sizes,
    line_lengths,
    spore_sizes,
    tube_lengths,
)

from .quality import in_clumps, is_blurred
from .rules import ANY_TUBE, Rule
from .tally import Measure, Tally

EDGE_PX = 2.0
# In body lengths. A curved body can touch the edge while its Heads lie this far inside.
HEAD_MARGIN = 0.1
# In body lengths. The tip of a cut tube is seldom placed on the very last pixel.
TAIL_MARGIN = 0.05
# In body lengths. A trace that ends further from its Tail casts doubt on the straight length.
TAIL_TOLERANCE = 0.25
# Of the spore's size. A model that puts the Heads closer than this has failed.
LEAST_BODY = 0.5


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
    # Along the centre lines, with the side branches, which `branch_length` gives alone.
    traced_tube_length: np.ndarray
    traced_degree: np.ndarray
    branch_length: np.ndarray
    # Masks, by the names that spores.csv gives them.
    flags: dict[str, np.ndarray]
    # (N, 2) what each end's tube adds to each measure, and whether the edge cuts that tube.
    ends: dict[Measure, np.ndarray]
    cut_ends: np.ndarray
    blurred: bool
    has_rate: bool
    has_points: bool

    def tally(self) -> Tally:
        """The field's count, rate and degree. Tallies add up to those of larger groups."""
        measured = self.counted & (self.germinated == 1) & np.isfinite(self.degree)
        return Tally(
            spores=int(self.counted.sum()),
            germinated=float(self.germinated[self.counted].sum()) if self.has_rate else np.nan,
            has_points=self.has_points,
            values={name: values[measured] for name, values in self.ends.items()},
            cut=self.cut_ends[measured],
            flagged=Counter(
                left_out=int((~self.counted).sum()),
                clumped=int(self.flags["clump"][self.counted].sum()),
                cut_tubes=int(self.flags["cut_tube"][self.counted].sum()),
                untraced=int(self.flags["untraced"][self.counted].sum()),
                blurred_images=int(self.blurred),
            ),
        )


def measure_spores(
    field: Field,
    germinated: Sequence[str] | None,
    rule: Rule = ANY_TUBE,
    um_per_px: float | None = None,
    skip_blurred: bool = False,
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
    if field.origin == "predicted" and len(body):
        # Both Heads on one end would give a degree of 1,000%. The box may hold the tubes.
        usual = np.median(spore_sizes(objects.boxes, body))
        body[body < LEAST_BODY * box_sizes(objects.boxes).max(axis=1).clip(max=usual)] = np.nan
    at_edge, cut_ends = _edge_contacts(field, points, body, tubes)
    traced, branches, untraced, runs_off = _traced_lengths(field, tubes, body)
    cut_ends = (cut_ends | runs_off) & visible[:, None]
    scale, to_degree = um_per_px or 1, 100 / body[:, None]
    ends: dict[Measure, np.ndarray] = {
        "tube_length": tubes * scale,
        "degree": tubes * to_degree,
        "traced_tube_length": traced * scale,
        "traced_degree": traced * to_degree,
    }

    def both_ends(values: np.ndarray) -> np.ndarray:
        return np.where(visible, values.sum(axis=1), 0.0 if has_points else np.nan)

    degree, traced_degree = both_ends(ends["degree"]), both_ends(ends["traced_degree"])
    # Where a tube cannot be measured whole, the class decides.
    longest, cut_tube = tubes.max(axis=1) * (1 + 1e-9), cut_ends.any(axis=1)
    short = visible & ~cut_tube & (longest < rule.min_pixels(body, um_per_px))
    degree[short] = traced_degree[short] = 0
    blurred = is_blurred(field)
    left_out = (at_edge & (objects.keypoints is not None)) | (blurred and skip_blurred)
    return Spores(
        counted=~left_out,
        germinated=np.where(visible & ~short, 1.0, np.nan if germinated is None else 0.0),
        body_length=body * scale,
        tube_length=both_ends(ends["tube_length"]),
        degree=degree,
        traced_tube_length=both_ends(ends["traced_tube_length"]),
        traced_degree=traced_degree,
        branch_length=both_ends(branches * scale),
        flags={
            "edge": at_edge,
            "cut_tube": cut_tube,
            "short_tube": short,
            "missing_points": np.isnan(degree) & has_points,
            "untraced": visible & untraced.any(axis=1),
            "off_tail": visible & _misses_a_tail(objects, body),
            "clump": in_clumps(objects.boxes),
            "blurred": np.full(len(objects), blurred),
        },
        ends=ends,
        cut_ends=cut_ends,
        blurred=blurred,
        has_rate=germinated is not None,
        has_points=has_points,
    )


def _traced_lengths(
    field: Field, tubes: np.ndarray, body: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(N, 2) whole lengths, and those of the branches alone. Then masks of the tubes that could
    not be traced, which enter at their straight length, and of those that run off the image.
    """
    traces = field.objects.traces
    if traces is None:
        unknown, none = np.full(tubes.shape, np.nan), np.zeros(tubes.shape, bool)
        return unknown, unknown, none, none
    lengths = line_lengths(traces)
    missing = np.isnan(lengths[..., 0])
    branches = np.where(np.isnan(tubes), np.nan, np.nansum(lengths[..., 1:], axis=-1))
    # A trace can go on past a model's Tail, and a branch has none.
    tips = traces[..., -1, :]
    gaps = np.minimum(tips, np.subtract([field.width, field.height], tips))
    runs_off = (gaps <= _tail_margins(body)[:, None, None, None]).any(axis=(2, 3))
    whole = np.where(missing, tubes, lengths[..., 0]) + branches
    return whole, branches, missing & (tubes > 0), runs_off


def _misses_a_tail(objects: Objects, body: np.ndarray) -> np.ndarray:
    if objects.traces is None or objects.keypoints is None:
        return np.zeros(len(objects), bool)
    apart = np.linalg.norm(objects.traces[:, :, 0, -1] - objects.keypoints[:, 2:], axis=-1)
    return (apart > TAIL_TOLERANCE * body[:, None]).any(axis=1)


def _tail_margins(body: np.ndarray) -> np.ndarray:
    return np.fmax(TAIL_MARGIN * body, EDGE_PX)


def _edge_contacts(
    field: Field, points: np.ndarray, body: np.ndarray, tubes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the (N,) bodies and (N, 2) tubes that the image's edge cuts."""
    size, boxes = np.array([field.width, field.height]), field.objects.boxes
    # The last axis holds the distances to the left, top, right and bottom edges.
    box_touches = np.concatenate([boxes[:, :2], size - boxes[:, 2:]], axis=1) <= EDGE_PX
    gaps = np.concatenate([points, size - points], axis=2)
    head_gaps = gaps[:, :2].min(axis=1)
    tail_margin = _tail_margins(body)[:, None, None]
    tube_touches = (gaps[:, 2:] <= tail_margin) & (tubes > 0)[..., None]
    # A box may hold the tubes. Where one runs to an edge, the box says nothing about the body.
    head_margin = np.fmax(HEAD_MARGIN * body[:, None] * ~tube_touches.any(axis=1), EDGE_PX)
    body_touches = box_touches & (np.isnan(head_gaps) | (head_gaps <= head_margin))
    return body_touches.any(axis=1), np.asarray(tube_touches.any(axis=2))
