"""Cross-sections of rice stems: a ring of tissue round a cavity, with two circles of bundles."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mmspore.records import Lines, Objects
from mmspore.records.geometry import enclosing_box

from .clutter import scatter_dirt
from .lines import Size, blob, direction, heading, rotation
from .optics import Camera, Optics
from .slide import FULL, Pen, Slide

CLASSES = ("small", "big", "in", "out")
SIZE = (1280, 1024)

# The slide's third layer stands for woody tissue here, which takes up a stain of its own.
_EMPTY = (0.0, 0.0, 0.0)
# RGB of the background, soft tissue, cell walls and woody tissue.
_STAINS = np.array(
    [
        [(240, 240, 238), (175, 215, 205), (60, 135, 135), (170, 45, 80)],  # safranin, fast green
        [(238, 238, 242), (195, 185, 225), (100, 75, 160), (45, 95, 165)],  # toluidine blue
        [(240, 236, 228), (228, 212, 185), (165, 135, 105), (175, 45, 75)],  # phloroglucinol
        [(228, 228, 220), (190, 200, 150), (110, 125, 75), (85, 85, 45)],  # fresh
        [(225, 225, 225), (185, 185, 185), (100, 100, 100), (65, 65, 65)],  # grey camera
        [(22, 24, 26), (140, 160, 105), (195, 210, 160), (235, 230, 185)],  # lit from above
        [(8, 8, 18), (25, 45, 110), (70, 120, 210), (150, 210, 250)],  # autofluorescence
    ]
)


@dataclass(frozen=True)
class Accession:
    """What the stems of one variety share. Lengths are shares of the stem's radius."""

    radius: float  # share of the image's shorter side
    wall: float
    small_bundles: float
    big_bundles: float
    small_radius: float
    big_radius: float
    air_canals: bool

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        vigour = rng.normal(0, 2.5)
        return cls(
            radius=rng.uniform(0.37, 0.48),
            wall=rng.uniform(0.3, 0.5),
            small_bundles=28 + vigour + rng.normal(0, 1.5),
            big_bundles=31 + vigour + rng.normal(0, 1.5),
            small_radius=rng.uniform(0.024, 0.036),
            big_radius=rng.uniform(0.046, 0.06),
            air_canals=rng.random() < 0.35,
        )


@dataclass(frozen=True, eq=False)
class _Ring:
    """The stem's wall, between two outlines whose points face each other."""

    outer: np.ndarray
    inner: np.ndarray
    radius: float  # px

    def at(self, turns: np.ndarray, depth: np.ndarray | float) -> np.ndarray:
        """Points `turns` of the way round, from the surface (depth 0) to the cavity (1)."""
        stations = np.arange(len(self.outer)) / len(self.outer)
        outer, inner = (
            np.stack([np.interp(turns, stations, axis, period=1) for axis in outline.T], axis=-1)
            for outline in (self.outer, self.inner)
        )
        return outer + (inner - outer) * np.reshape(depth, (-1, 1))


def draw_section(
    rng: np.random.Generator, accession: Accession, size: Size
) -> tuple[np.ndarray, Objects]:
    """An RGB image of one whole stem, and the contours of its bundles, cavity and outline."""
    ring = _ring(rng, accession, size)
    slide = Slide(size)
    pen = Pen(slide.layers, np.zeros(2), zoom=1)
    _paint_tissue(rng, pen, ring, accession.wall)

    small_depth = accession.small_radius * rng.uniform(1.75, 2.3) / accession.wall
    small_turns = _spaced(rng, accession.small_bundles)
    if accession.air_canals:
        _paint_canals(rng, pen, ring, small_turns, small_depth)
    big_depth = rng.uniform(0.63, 0.68)
    big_turns = _spaced(rng, accession.big_bundles)
    # However many there are, neighbours must not run into each other.
    room = 0.36 * 2 * np.pi * (1 - big_depth * accession.wall) / len(big_turns)
    wood = rng.uniform(0.75, 1.1)
    small = _paint_bundles(rng, pen, ring, small_turns, small_depth, accession.small_radius, wood)
    big = _paint_bundles(
        rng, pen, ring, big_turns, big_depth, min(accession.big_radius, room), wood
    )
    scatter_dirt(rng, slide, ring.radius / 4, ring.radius / 250)

    contours = [*small, *big, ring.inner, ring.outer]
    objects = Objects(
        boxes=np.array([enclosing_box(contour) for contour in contours]),
        labels=np.repeat(np.arange(len(CLASSES)), (len(small), len(big), 1, 1)),
        contours=Lines.pack(contours),
    )
    return _staining(rng).expose(rng, slide), objects


def _ring(rng: np.random.Generator, accession: Accession, size: Size) -> _Ring:
    shape = blob(rng, 0.022, points=96)
    cavity = shape * (1 - accession.wall * rng.uniform(0.95, 1.05))
    cavity *= np.hypot(*blob(rng, 0.012, points=96).T)[:, None]
    squash = np.diag([1, rng.uniform(0.85, 1)]) @ rotation(rng.uniform(0, np.pi))
    shape, cavity = shape @ squash, cavity @ squash
    box = enclosing_box(shape)
    fits = (0.95 * np.array(size) / (box[2:] - box[:2])).min()
    radius = min(accession.radius * min(size) * rng.uniform(0.95, 1.05), fits)
    slack = size - radius * (box[2:] - box[:2])
    centre = slack * rng.triangular(0.2, 0.5, 0.8, 2) - radius * box[:2]
    return _Ring(centre + radius * shape, centre + radius * cavity, radius)


def _spaced(rng: np.random.Generator, mean_count: float) -> np.ndarray:
    count = round(rng.normal(mean_count, 1))
    return rng.random() + (np.arange(count) + rng.uniform(-0.1, 0.1, count)) / count


def _paint_tissue(rng: np.random.Generator, pen: Pen, ring: _Ring, wall: float) -> None:
    """Cells, as the Voronoi regions of seeds that lie further apart towards the cavity."""
    height, width = pen.pixels.shape[:2]
    not_seeds = np.ones((height, width), np.uint8)
    depth, widest = 0.0, rng.uniform(0.022, 0.042)
    while depth < 1.1:
        cell = widest * min(0.35 + 1.5 * depth, 1)
        count = int(2 * np.pi * (1 - depth * wall) / cell)
        turns = rng.random() + (np.arange(count) + rng.normal(0, 0.2, count)) / count
        seeds = ring.at(turns, depth + rng.normal(0, 0.2 * cell / wall, count))
        x, y = seeds.clip(0, (width - 1, height - 1)).astype(int).T
        not_seeds[y, x] = 0
        depth += 0.9 * cell / wall
    _, cells = cv2.distanceTransformWithLabels(not_seeds, cv2.DIST_L2, 5)
    tones = FULL * rng.normal(0.85, rng.uniform(0.03, 0.18), cells.max() + 1).clip(0, 1.4)
    borders = (cells != np.roll(cells, 1, axis=0)) | (cells != np.roll(cells, 1, axis=1))
    walls = borders.astype(np.uint8) * np.uint8(FULL * rng.uniform(0.35, 1))

    tissue, rind = (Pen(np.zeros((height, width), np.uint8), pen.origin, 1) for _ in range(2))
    tissue.fill(ring.outer, (1, 0, 0))
    tissue.fill(ring.inner, _EMPTY)
    rind.fill(ring.outer, (rng.uniform(0.2, 0.7), 0, 0))
    rind.fill(ring.at(np.linspace(0, 1, 96), rng.uniform(0.015, 0.06) / wall), _EMPTY)
    soft = tones.astype(np.uint8)[cells]
    layers = [cv2.multiply(layer, tissue.pixels, scale=1 / FULL) for layer in (soft, walls)]
    pen.pixels[:] = cv2.merge([*layers, rind.pixels])
    pen.stroke(ring.outer, (0.5, 0.6, 0.6), ring.radius / 180, closed=True)
    pen.stroke(ring.inner, (0.8, rng.uniform(0.2, 0.9), 0), ring.radius / 250, closed=True)


def _paint_canals(
    rng: np.random.Generator, pen: Pen, ring: _Ring, small_turns: np.ndarray, small_depth: float
) -> None:
    """Air canals between the small bundles: the size of a bundle, but empty and unlabelled."""
    for centre in ring.at(small_turns + 0.5 / len(small_turns), small_depth + 0.12):
        outline = centre + blob(rng, 0.12, points=16) * ring.radius * rng.uniform(0.018, 0.04)
        pen.fill(outline, _EMPTY)
        pen.stroke(outline, (0.8, 0.6, 0), ring.radius / 300, closed=True)


def _paint_bundles(
    rng: np.random.Generator,
    pen: Pen,
    ring: _Ring,
    turns: np.ndarray,
    depth: float,
    radius: float,
    wood: float,
) -> list[np.ndarray]:
    """Paint a circle of bundles and return their contours."""
    centres = ring.at(turns, depth * rng.normal(1, 0.03, len(turns)))
    outwards = ring.at(turns, 0) - ring.at(turns, 1)
    elongation, contours = rng.uniform(1, 1.25), []
    for centre, outward in zip(centres, outwards, strict=True):
        size = ring.radius * radius * rng.uniform(0.82, 1.1)
        # In the bundle's own frame, x points to the stem's surface.
        frame = np.diag([elongation, 1]) * size @ rotation(heading(outward) + rng.normal(0, 0.1))
        contour = centre + blob(rng, 0.04, points=24) @ frame
        level = wood * rng.uniform(0.8, 1.1)
        pen.fill(contour, (0.85, 0.15, level))
        pen.fill(centre + 0.75 * (contour - centre), (0.9, 0.25, 0.45 * level))
        fibres = direction(rng.uniform(0, 2 * np.pi, 14)) * rng.uniform(0.3, 0.88, (14, 1))
        pen.discs(centre + fibres @ frame, size * rng.uniform(0.03, 0.07, 14), (0.8, 0, level / 4))
        phloem = blob(rng, 0.08, points=12) * (0.25, 0.38) + (0.45, 0)
        pen.fill(centre + phloem @ frame, (1.1, 0.55, 0))
        # Two wide vessels side by side, and a narrow one towards the cavity.
        vessels = centre + rng.normal([(-0.05, -0.45), (-0.05, 0.45), (-0.55, 0)], 0.035) @ frame
        radii = size * np.array([0.22, 0.22, 0.15]) * rng.uniform(0.75, 1.15, 3)
        pen.discs(vessels, 1.3 * radii, (0.6, 0.3, level))
        pen.discs(vessels, radii, (0.15, 0, 0))
        contours.append(contour)
    return contours


def _staining(rng: np.random.Generator) -> Optics:
    background, soft, walls, woody = rng.choice(_STAINS) + rng.normal(0, 8, (4, 3))
    strength, exposure = rng.uniform(0.7, 1.15), rng.uniform(0.75, 1.03)
    contrasts = strength * np.array([soft - background, walls - soft, woody - soft])
    return Optics(exposure * background, exposure * contrasts, Camera.random(rng))
