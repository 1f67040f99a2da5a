"""From a stem section's records to its bundles and traits, and their errors against labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmspore.errors import UserError
from mmspore.records import Field, Objects, class_key
from mmspore.records.bodies import outline_areas
from mmspore.records.geometry import box_areas, box_centres, box_sizes, overlapping_pairs

from .tube_lengths import EDGE_PX

BUNDLE_KINDS = ("small", "big")
_NAMES = {
    "small": ("small", "smallbundle", "smallvascularbundle", "svb"),
    "big": ("big", "large", "bigbundle", "largebundle", "largevascularbundle", "lvb"),
    "in": ("in", "inner", "cavity"),
    "out": ("out", "outer", "outline", "stem"),
}
_PARTS = {name: part for part, names in _NAMES.items() for name in names}
COUNTS = ("small_bundles", "big_bundles")
SIZES = (
    *(f"{kind}_{size}" for kind in BUNDLE_KINDS for size in ("box_area", "area", "mean_area")),
    *("stem_area", "stem_diameter", "cavity_area", "cavity_diameter", "wall_thickness"),
)
# Bundles are solid tissue: neighbours' boxes meet at a corner at most.
_SAME_BUNDLE_IOU = 0.4
# Share of a box's side. The predicted box of a cut stem can stop just short of the edge.
_EDGE_SHARE = 0.005
# A section with one of these flags does not show exactly one whole stem.
_UNUSABLE = ("cut_stem", "two_stems", "empty")


def stem_part(class_name: str) -> str:
    """What a class stands for: small, big, in or out; empty for any other name."""
    return _PARTS.get(class_key(class_name), "")


def object_parts(field: Field) -> np.ndarray:
    return np.array([stem_part(name) for name in field.classes], str)[field.objects.labels]


def check_classes(classes: Sequence[str], ignored: Sequence[str], owner: object) -> None:
    """Refuse classes that are no part of a stem, since a misspelt one would lower a count."""
    skipped = {class_key(name) for name in ignored}
    strangers = [name for name in classes if not stem_part(name) and class_key(name) not in skipped]
    if strangers:
        raise UserError(
            f"{owner}: has the classes {', '.join(strangers)}; stems have {', '.join(_NAMES)}.\n"
            "Use a stem model, correct the names, or leave a class out with --ignore CLASS."
        )
    if parts := [name for name in ignored if stem_part(name)]:
        raise UserError(f"--ignore {parts[0]}: that class is a part of the stem")


def one_record_each(field: Field) -> Field:
    """Keep the best of the predictions that describe one bundle, cavity or stem.

    Stem models suppress duplicates only within a class, so that a cavity survives inside its
    stem, which lets one bundle through as both small and big. Labels stay as they were drawn.
    """
    objects, parts = field.objects, object_parts(field)
    if objects.class_scores is None:
        return field
    keep = np.ones(len(objects), bool)
    bundles = np.flatnonzero(np.isin(parts, BUNDLE_KINDS))
    if len(bundles):
        boxes, scores = objects.boxes[bundles], objects.scores[bundles]
        rectangles = np.hstack([boxes[:, :2], box_sizes(boxes)])
        keep[bundles] = False
        keep[bundles[cv2.dnn.NMSBoxes(rectangles, scores, 0, _SAME_BUNDLE_IOU)]] = True
    for part in "in", "out":
        rings = np.flatnonzero(parts == part)
        rings = rings[np.argsort(-objects.scores[rings], kind="stable")]
        holds = _holds(objects.boxes[rings], box_centres(objects.boxes[rings]))
        keep[rings] = ~np.triu(holds | holds.T, k=1).any(axis=0)
    return replace(field, objects=objects[keep])


@dataclass(frozen=True, eq=False)
class Section:
    """One image of a stem, in µm if calibrated and otherwise in px. Unmeasured traits are NaN."""

    # Indices into the field's objects; the other arrays have one entry for each.
    bundles: np.ndarray
    kinds: np.ndarray
    box_areas: np.ndarray
    areas: np.ndarray
    # "contour", or "ellipse" for the ellipse that fills the box.
    area_sources: np.ndarray
    cut: np.ndarray
    traits: dict[str, float]
    # Of all the areas behind the traits: "contour", "ellipse", "mixed" or empty.
    area_source: str
    flags: tuple[str, ...]
    unit: str

    @property
    def usable(self) -> bool:
        return not set(self.flags) & set(_UNUSABLE)


def measure_section(field: Field, um_per_px: float | None = None) -> Section:
    """Count and measure. A diameter is that of the circle with the same area."""
    objects, parts = field.objects, object_parts(field)
    # Label files with no shape at all name no class; everything was looked for in them.
    known = {stem_part(name) for name in field.classes} or set(_NAMES)
    pixel_area = (um_per_px or 1) ** 2
    areas, sources = _areas(objects)
    areas, boxed = areas * pixel_area, box_areas(objects.boxes) * pixel_area
    cut = _touches_edge(field) & (parts != "")

    traits: dict[str, float] = {}
    for kind in BUNDLE_KINDS:
        chosen, whole = parts == kind, (parts == kind) & ~cut
        figures = {
            "bundles": chosen.sum(),
            "box_area": boxed[chosen].sum(),
            "area": areas[chosen].sum(),
            "mean_area": areas[whole].mean() if whole.any() else math.nan,
        }
        traits |= {
            f"{kind}_{k}": float(v) if kind in known else math.nan for k, v in figures.items()
        }
    flags = _flags(field, parts, known, cut)
    for name, part in ("stem", "out"), ("cavity", "in"):
        whole = (parts == part) & ~cut
        area = areas[whole].item() if whole.any() and "two_stems" not in flags else math.nan
        traits |= {f"{name}_area": area, f"{name}_diameter": 2 * math.sqrt(area / math.pi)}
    wall = (traits["stem_diameter"] - traits["cavity_diameter"]) / 2
    traits["wall_thickness"] = math.nan if "stray_cavity" in flags else wall

    used = set(sources[parts != ""].tolist())
    bundles = np.flatnonzero(np.isin(parts, BUNDLE_KINDS))
    return Section(
        bundles=bundles,
        kinds=parts[bundles],
        box_areas=boxed[bundles],
        areas=areas[bundles],
        area_sources=sources[bundles],
        cut=cut[bundles],
        traits=traits,
        area_source="mixed" if len(used) > 1 else "".join(used),
        flags=flags,
        unit="µm" if um_per_px else "px",
    )


def bundle_figures(field: Field) -> dict[str, float]:
    """What is compared with labels: each kind's count, and its boxes' area over the image's."""
    traits = measure_section(one_record_each(field)).traits
    figures = {}
    for kind in BUNDLE_KINDS:
        figures[f"{kind}_count"] = traits[f"{kind}_bundles"]
        figures[f"{kind}_area"] = traits[f"{kind}_box_area"] / (field.width * field.height)
    return figures


def bundle_errors(predicted: Sequence[Field], labelled: Sequence[Field]) -> dict[str, float]:
    """`{small,big}_{count,area}_{mape,rmse}` over paired images; MAPE is a percentage.

    Images with no labelled bundle of a kind have no relative error, and enter only its RMSE.
    Figures that cannot be had, as for classes that are not bundles, are left out.
    """
    pairs = [
        (bundle_figures(p), bundle_figures(t)) for p, t in zip(predicted, labelled, strict=True)
    ]
    errors = {}
    for name in pairs[0][0] if pairs else ():
        found, true = np.array([(p[name], t[name]) for p, t in pairs]).T
        if (true > 0).any():
            errors[f"{name}_mape"] = 100 * np.mean(abs(found - true)[true > 0] / true[true > 0])
        errors[f"{name}_rmse"] = np.sqrt(np.mean((found - true) ** 2))
    return {name: float(error) for name, error in errors.items() if np.isfinite(error)}


def _areas(objects: Objects) -> tuple[np.ndarray, np.ndarray]:
    areas, sources = np.pi / 4 * box_areas(objects.boxes), np.full(len(objects), "ellipse")
    if objects.contours is not None:
        known = objects.contours.sizes > 0
        areas[known], sources[known] = outline_areas(objects.contours)[known], "contour"
    return areas, sources


def _touches_edge(field: Field) -> np.ndarray:
    boxes = field.objects.boxes
    gaps = np.minimum(boxes[:, :2], (field.width, field.height) - boxes[:, 2:])
    return (gaps <= np.maximum(_EDGE_SHARE * box_sizes(boxes), EDGE_PX)).any(axis=1)


def _holds(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(boxes, points) whether each point lies in each box."""
    return np.asarray(
        ((points >= boxes[:, None, :2]) & (points <= boxes[:, None, 2:])).all(axis=-1)
    )


def _flags(field: Field, parts: np.ndarray, known: set[str], cut: np.ndarray) -> tuple[str, ...]:
    boxes = field.objects.boxes
    bundles, cavities, stems = (
        boxes[np.isin(parts, wanted)] for wanted in (BUNDLE_KINDS, "in", "out")
    )
    if not (parts != "").any():
        return ("empty",)
    first, second, _ = overlapping_pairs(bundles, bundles, _SAME_BUNDLE_IOU)
    corners = cavities.reshape(-1, 2)
    flags = {
        "cut_stem": cut.any(),
        "two_stems": max(len(stems), len(cavities)) > 1,
        "no_outline": "out" in known and not len(stems),
        "no_cavity": "in" in known and not len(cavities),
        "stray_cavity": len(stems) and not _holds(stems, corners).any(axis=0).all(),
        "stray_bundles": len(stems) and not _holds(stems, box_centres(bundles)).any(axis=0).all(),
        "overlapping_bundles": (first != second).any(),
    }
    return tuple(name for name, raised in flags.items() if raised)
