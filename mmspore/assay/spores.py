"""From a field's records to each spore's call, lengths and flags."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmspore.records import Field, in_classes
from mmspore.records.bodies import four_points, outline_areas, outline_widths, placed_points
from mmspore.records.classes import are_spores
from mmspore.records.geometry import body_lengths, tube_lengths

from .quality import in_clumps, is_blurred, is_too_blurred
from .rules import ANY_TUBE, Rule
from .tally import Measure, Tally
from .tube_lengths import EDGE_PX, TubeLengths, measure_tubes, tip_margins

# In body lengths. A curved body can touch the edge while its Heads lie this far inside.
HEAD_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class Spores:
    """(N,) arrays in the order of the field's objects. What was not measured is NaN."""

    counted: np.ndarray
    # 0 or 1; NaN where the classes do not tell.
    germinated: np.ndarray
    # (N, 4, 2) Heads and Tails, in px.
    points: np.ndarray
    # In µm if calibrated, otherwise in px.
    body_length: np.ndarray
    body_width: np.ndarray
    body_area: np.ndarray
    tubes: np.ndarray
    tips: np.ndarray
    # All the tubes together, each in a straight line.
    tube_length: np.ndarray
    degree: np.ndarray
    # Along the centre lines, with the side branches, which `branch_length` gives alone.
    traced_tube_length: np.ndarray
    traced_degree: np.ndarray
    branch_length: np.ndarray
    longest_tube: np.ndarray
    # Masks, by the names that spores.csv gives them.
    flags: dict[str, np.ndarray]
    # (T,) what each tube of `each_tube` adds to each measure.
    by_tube: dict[Measure, np.ndarray]
    each_tube: TubeLengths
    blurred: bool
    # Whether the whole field is left out for its blur.
    skipped: bool
    has_rate: bool
    has_points: bool

    def tally(self) -> Tally:
        """The field's count, rate and degree. Tallies add up to those of larger groups."""
        measured = self.counted & (self.germinated == 1) & np.isfinite(self.degree)
        owners = self.each_tube.owners
        return Tally(
            spores=int(self.counted.sum()),
            germinated=float(self.germinated[self.counted].sum()) if self.has_rate else np.nan,
            has_points=self.has_points,
            values={name: values[measured[owners]] for name, values in self.by_tube.items()},
            cut=self.each_tube.cut[measured[owners]],
            owners=(measured.cumsum() - 1)[owners[measured[owners]]],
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
    skip_blurred: bool | None = None,
    ignored: Sequence[str] = (),
) -> Spores:
    """Apply the border rule and `rule`. `germinated` names the classes that have a visible tube."""
    objects, scale = field.objects, um_per_px or 1
    is_traced = objects.tubes is not None
    has_shapes = is_traced or objects.keypoints is not None
    has_points = has_shapes and germinated is not None
    rule.check_points(has_points)
    visible = in_classes(field.classes, germinated)[objects.labels]
    points = four_points(objects)
    body = body_lengths(points)
    tubes = measure_tubes(field, body)
    traced_only = 1 if is_traced else np.nan
    traced, to_degree = (tubes.main + tubes.branches) * traced_only, 100 / body[tubes.owners]
    by_tube: dict[Measure, np.ndarray] = {
        "tube_length": tubes.straight * scale,
        "degree": tubes.straight * to_degree,
        "traced_tube_length": traced * scale,
        "traced_degree": traced * to_degree,
    }

    def if_visible(values: np.ndarray) -> np.ndarray:
        return np.where(visible, values, 0.0 if has_points else np.nan)

    def total(values: np.ndarray) -> np.ndarray:
        return if_visible(tubes.by_spore(values))

    longest = np.zeros(len(objects))
    with np.errstate(invalid="ignore"):
        np.maximum.at(longest, tubes.owners, tubes.main)
    # Where a tube cannot be measured whole, the class decides.
    cut_tube = total(tubes.cut) > 0
    short = visible & ~cut_tube & (longest * (1 + 1e-9) < rule.min_pixels(body, um_per_px))
    degree, traced_degree = total(by_tube["degree"]), total(by_tube["traced_degree"])
    degree[short] = traced_degree[short] = 0
    outlines = objects.contours if has_shapes else None
    unknown = np.full(len(objects), np.nan)
    at_edge, blurred = _cut_bodies(field, body), is_blurred(field)
    is_spore = are_spores(field.classes, ignored)[objects.labels]
    skipped = is_too_blurred(field) if skip_blurred is None else blurred and skip_blurred
    return Spores(
        counted=is_spore & ~((at_edge & has_shapes) | skipped),
        germinated=np.where(visible & ~short, 1.0, np.nan if germinated is None else 0.0),
        points=points,
        body_length=body * scale,
        body_width=outline_widths(outlines, points[:, :2]) * scale if outlines else unknown,
        body_area=outline_areas(outlines) * scale**2 if outlines else unknown,
        tubes=total(np.sign(tubes.main)),
        tips=total(tubes.tips * traced_only),
        tube_length=total(by_tube["tube_length"]),
        degree=degree,
        traced_tube_length=total(by_tube["traced_tube_length"]),
        traced_degree=traced_degree,
        branch_length=total(tubes.branches * scale * traced_only),
        longest_tube=if_visible(longest * scale * traced_only),
        flags={
            "edge": at_edge,
            "not_a_spore": ~is_spore,
            "cut_tube": cut_tube,
            "short_tube": short,
            "missing_points": np.isnan(degree) & has_points,
            "untraced": (total(tubes.untraced) > 0) & is_traced,
            "clump": in_clumps(objects.boxes),
            "blurred": np.full(len(objects), blurred),
        },
        by_tube=by_tube,
        each_tube=tubes,
        blurred=blurred,
        skipped=skipped,
        has_rate=germinated is not None,
        has_points=has_points,
    )


def _cut_bodies(field: Field, body: np.ndarray) -> np.ndarray:
    """(N,) mask of the bodies that the image's edge cuts."""
    size, boxes = np.array([field.width, field.height]), field.objects.boxes
    points = placed_points(field.objects)
    # The last axis holds the distances to the left, top, right and bottom edges.
    box_touches = np.concatenate([boxes[:, :2], size - boxes[:, 2:]], axis=1) <= EDGE_PX
    gaps = np.concatenate([points, size - points], axis=2)
    head_gaps = gaps[:, :2].min(axis=1)
    has_tube = (tube_lengths(points) > 0)[..., None]
    tube_touches = ((gaps[:, 2:] <= tip_margins(body)[:, None, None]) & has_tube).any(axis=1)
    # A box may hold the tubes. Where one runs to an edge, the box says nothing about the body.
    head_margin = np.fmax(HEAD_MARGIN * body[:, None] * ~tube_touches, EDGE_PX)
    return np.asarray(
        (box_touches & (np.isnan(head_gaps) | (head_gaps <= head_margin))).any(axis=1)
    )
