"""Scenes from labelled images, which teach only what their labels tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mmspore.datasets.base import ImageCache
from mmspore.io.images import read_image
from mmspore.morphology import examples, maps
from mmspore.records import Field, Tubes, class_key, in_classes
from mmspore.records.geometry import box_centres, box_iou, enclosing_box
from mmspore.simulation.grafts import graft_tubes
from mmspore.simulation.lines import in_view

from .marks import Germling
from .scenes import SIDE, Scene, as_germling, degraded

_KEPT_GIRTH = 1.4 * maps.GIRTH  # px at most, of the bodies in a cached image
_BODIES, _TUBES = 0, 1  # channels of `known`
_SURROUNDINGS = 0.5  # girths round a marked body of a partly labelled field that count as known


@dataclass(frozen=True, eq=False)
class _Prepared:
    """A field's labels, in the pixels of its cached image."""

    scale: float
    germlings: list[Germling]
    kinds: np.ndarray  # bodies of one kind are measured together
    girths: np.ndarray
    hyphae: np.ndarray  # boxes


class LabelledScenes:
    """Boxes teach centres and sizes, classes the call, and outlines and tube lines their maps.

    With `germinated` classes, all bodies are of one kind. Otherwise each class is its own
    kind, except that boxes of the `hyphae` classes hold no body. `dormant` says that no body has
    germinated; a share `grafted` of such scenes is then given drawn tubes. Scenes are of the
    kinds in `only`, if that is given.
    """

    def __init__(
        self,
        fields: Sequence[Field],
        germinated: Sequence[str] | None = None,
        dormant: bool = False,
        hyphae: Sequence[str] = (),
        grafted: float = 0,
        only: Sequence[str] = (),
        cache_megabytes: float = 1500,
    ) -> None:
        self.only = in_classes(fields[0].classes, only) if only else None
        if self.only is not None:
            fields = [field for field in fields if self.only[field.objects.labels].any()]
        self.fields, self.dormant, self.grafted = list(fields), dormant, grafted
        self.germinated = germinated
        self.hyphae = {class_key(name) for name in hyphae}
        self.cache = ImageCache(cache_megabytes)
        self._prepared: dict[int, _Prepared] = {}

    def draw(self, rng: np.random.Generator) -> Scene:
        index = int(rng.integers(len(self.fields)))
        field = self.fields[index]
        if index not in self._prepared:
            self._prepared[index] = self._prepare(field)
        labels = self._prepared[index]
        image = self.cache.get(field.image, lambda: _shrunk(read_image(field.image), labels.scale))
        centre, girth, kind = rng.uniform(0, image.shape[1::-1]), _KEPT_GIRTH, -1
        if labels.germlings:
            wanted = np.ones(len(labels.kinds)) if self.only is None else self.only[labels.kinds]
            chosen = rng.choice(np.flatnonzero(wanted))
            kind = labels.kinds[chosen]
            girth = float(np.median(labels.girths[labels.kinds == kind]))
            centre = box_centres(labels.germlings[chosen].box[None])[0]
        scale = maps.GIRTH / girth * float(np.exp(rng.triangular(-0.35, 0, 0.35)))
        room = np.array(image.shape[1::-1]) * scale - SIDE
        corner = (centre * scale - rng.uniform(0.2, 0.8, 2) * SIDE).clip(0, np.maximum(room, 0))
        matrix = np.column_stack([scale * np.eye(2), (scale - 1) / 2 - corner])
        view = cv2.warpAffine(
            image, matrix, (SIDE, SIDE), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        )

        near = [
            (_moved(one, scale, corner), own == kind)
            for one, own in zip(labels.germlings, labels.kinds, strict=True)
            if (abs(box_centres(one.box[None])[0] * scale - corner - SIDE / 2) < SIDE).all()
        ]
        germlings = [one for one, wanted in near if wanted]
        known = _known(germlings, field.partial)
        for one, wanted in near:
            if not wanted:
                _fill(known[..., _BODIES], one.box, 0)
        for box in labels.hyphae * scale - np.tile(corner, 2):
            _fill(known[..., _TUBES], box, 0)
        if rng.random() < self.grafted:
            view, germlings = _with_grafts(rng, view, germlings)
        return Scene.of(rng, degraded(rng, view), germlings, known=known)

    def _prepare(self, field: Field) -> _Prepared:
        is_hypha = np.array([class_key(name) in self.hyphae for name in field.classes], bool)
        hyphae = field.objects.boxes[is_hypha[field.objects.labels]]
        objects = field.objects[~is_hypha[field.objects.labels]]
        image, count = read_image(field.image), len(objects)
        positive = self.germinated
        calls = np.full(count, 0 if self.dormant else np.nan)
        if positive is not None:
            calls = np.isin(field.classes, positive)[objects.labels].astype(float)
        drawn = objects.contours
        outlines = [o if len(o) > 2 else None for o in drawn] if drawn else [None] * count
        trees = objects.tubes or Tubes.pack([()] * count)
        germlings = [
            Germling(box, outline, 1.0 if tree else call, tree)
            for box, outline, call, tree in zip(objects.boxes, outlines, calls, trees, strict=True)
        ]
        if positive is None and objects.tubes is not None and objects.tubes.tips.any():
            germlings = [one._replace(germinated=float(bool(one.tree))) for one in germlings]
        if self.grafted:
            alone = (box_iou(objects.boxes[:, None], field.objects.boxes) > 0.03).sum(axis=1) == 1
            germlings = [
                _outlined(image, one) if free and one.outline is None else one
                for one, free in zip(germlings, alone, strict=True)
            ]
        girths = np.array([examples.body_shape(image, *one[:2])[0] for one in germlings])
        scale = min(1.0, _KEPT_GIRTH / np.median(girths)) if count else 1.0
        kinds = objects.labels if positive is None else np.zeros(count, int)
        germlings = [_moved(one, scale, np.zeros(2)) for one in germlings]
        return _Prepared(scale, germlings, kinds, girths * scale, hyphae * scale)


def _known(germlings: Sequence[Germling], partial: bool) -> np.ndarray:
    """Unless every body that may have tubes has its lines, they are known only along those."""
    known = np.full((SIDE, SIDE, 2), not partial, np.uint8)
    if any(one.germinated != 0 and not one.tree for one in germlings):
        known[..., _TUBES] = 0
    if not known[..., _TUBES].any():
        tubes, margin = np.zeros((SIDE, SIDE), np.uint8), _SURROUNDINGS * maps.GIRTH
        for one in germlings:
            _fill(known[..., _BODIES], one.box, 1)
            if one.tree or (partial and one.germinated == 0):
                _fill(tubes, one.box + margin / 2 * np.array([-1, -1, 1, 1]), 1)
                lines = [line.astype(np.int32) for line, _ in one.tree]
                cv2.polylines(tubes, lines, False, 1, round(margin))
        known[..., _TUBES] = tubes
    return known


def _with_grafts(
    rng: np.random.Generator, image: np.ndarray, germlings: list[Germling]
) -> tuple[np.ndarray, list[Germling]]:
    share, germlings = rng.uniform(0.3, 0.9), list(germlings)
    hosts = {
        index: one.outline
        for index, one in enumerate(germlings)
        if one.outline is not None and in_view(one.outline, (SIDE, SIDE)).all()
        if rng.random() < share
    }
    if hosts:
        image, spores = graft_tubes(rng, image, list(hosts.values()))
        for index, spore in zip(hosts, spores, strict=True):
            germlings[index] = as_germling(spore)
    return image, germlings


def _outlined(image: np.ndarray, germling: Germling) -> Germling:
    """With the outline of what is dark in its box, if that is one solid thing which fills it."""
    low = np.floor(germling.box[:2]).astype(int) - 2
    high = np.ceil(germling.box[2:]).astype(int) + 2
    if (low < 0).any() or (high > image.shape[1::-1]).any():
        return germling
    zoom = 64 / (high - low).max()
    grey = cv2.cvtColor(image[low[1] : high[1], low[0] : high[0]], cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    around = np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    dark = (grey < around - 0.3 * (around - np.quantile(grey, 0.03))).astype(np.uint8)
    dark = cv2.morphologyEx(np.pad(dark, 4), cv2.MORPH_CLOSE, np.ones((5, 5)))[4:-4, 4:-4].copy()
    rings, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    ring = max(rings, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
    outline = (ring[:, 0] + 0.5) / zoom + low
    solid = cv2.contourArea(ring) > 0.78 * cv2.contourArea(cv2.convexHull(ring))
    inside = (ring.min() > 0) and (ring[:, 0].max(axis=0) < np.array(dark.shape[::-1]) - 1).all()
    if solid and inside and box_iou(enclosing_box(outline), germling.box[None]).item() > 0.5:
        return germling._replace(box=enclosing_box(outline), outline=outline)
    return germling


def _moved(germling: Germling, scale: float, corner: np.ndarray) -> Germling:
    box, outline, germinated, tree = germling
    return Germling(
        box * scale - np.tile(corner, 2),
        None if outline is None else outline * scale - corner,
        germinated,
        [(line * scale - corner, parent) for line, parent in tree],
    )


def _shrunk(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _fill(plane: np.ndarray, box: np.ndarray, value: int) -> None:
    x0, y0, x1, y1 = box.round().clip(0).astype(int)
    plane[y0:y1, x0:x1] = value
