"""A microscope field of spores, with its exact labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mmspore.records import Lines, Objects, Tubes
from mmspore.records.geometry import box_iou, enclosing_box

from .clutter import scatter_clutter, scatter_heavy_clutter, scatter_lookalikes
from .lines import Size, direction, heading, in_view, span, until_edge, visible_outline
from .optics import Microscope
from .painting import paint_spore
from .slide import Slide
from .spores import MIDDLE, Spore, Strain

_TRIES = 25  # places offered to a spore before it may lie on others
_MAX_BOX_IOU = 0.4  # between bodies; past this, boxes no longer tell two spores apart


@dataclass(frozen=True, eq=False)
class SporeField:
    image: np.ndarray  # (H, W, 3) RGB
    objects: Objects
    # One for each object, uncut by the image's edge, with the centre line of each tube.
    spores: tuple[Spore, ...]
    # What reaches into the image without a label: spores, and the centre lines of hyphae.
    outsiders: tuple[Spore, ...]
    hyphae: tuple[np.ndarray, ...]


def draw_field(
    rng: np.random.Generator,
    strain: Strain,
    optics: Microscope,
    germinated: np.ndarray,
    size: Size,
    boxes: str,
) -> SporeField:
    """Draw and label one spore for each entry of `germinated`.

    Spores whose middle lies outside the image reach into it too, and have no label.
    """
    layout = _Layout(rng, size, strain)
    spores = tuple(layout.place(strain.grow(rng, bool(state))) for state in germinated)
    slide = Slide(size)
    outsiders = tuple(_outsiders(rng, strain, germinated, size))
    for spore in *spores, *outsiders:
        paint_spore(rng, slide, strain, spore)
    scale = max(strain.diameter, strain.girth * rng.uniform(1, 2.5) * strain.wild)
    scatter_clutter(rng, slide, scale, strain.wall, strain.wild and not strain.is_long)
    if strain.wild:
        scatter_lookalikes(rng, slide, strain.girth, strain.wall)
        if rng.random() < 0.6:
            scatter_heavy_clutter(rng, slide, scale, strain.wall)

    points = np.array([_keypoints(spore, size) for spore in spores]).reshape(-1, 4, 2)
    corners = np.array([_box(spore, size, boxes) for spore in spores]).reshape(-1, 4)
    outlines = Lines.pack([visible_outline(spore.outline, size) for spore in spores])
    objects = Objects(
        boxes=corners,
        labels=np.where(germinated, 0, 1),
        keypoints=points if strain.species.keypoints else None,
        # A label file takes an object's box from its outline.
        contours=outlines if boxes == "body" else None,
        tubes=Tubes.pack([_visible_tree(spore, size) for spore in spores]),
    )
    return SporeField(optics.expose(rng, slide), objects, spores, outsiders, tuple(slide.hyphae))


class _Layout:
    """Finds room for spores: most lie free, some side by side in clumps, a few cross."""

    def __init__(self, rng: np.random.Generator, size: Size, strain: Strain) -> None:
        self.rng, self.size = rng, size
        self.shortest_tube = strain.species.tube_limits[0]
        self.clumping = rng.uniform(0, 0.45 if strain.wild else 0.35) * (rng.random() < 0.7)
        self.crossing = rng.uniform(0, 0.3) + 0.6 * (strain.tube_length > 1.7)
        self.cell = strain.diameter / 24
        self.taken = np.zeros(
            (int(size[1] / self.cell) + 1, int(size[0] / self.cell) + 1), np.uint8
        )
        self.spores: list[Spore] = []
        self.boxes = np.empty((0, 4))

    def place(self, shape: Spore) -> Spore:
        clumped = bool(self.spores) and self.rng.random() < self.clumping
        allowed = 0.2 if clumped or self.rng.random() < self.crossing else 0
        for attempt, spore in enumerate(self._offers(shape, clumped)):
            box = enclosing_box(spore.outline)
            points = np.concatenate(spore.outlines)
            x, y = (points[in_view(points, self.size)] / self.cell).astype(int).T
            free = np.count_nonzero(self.taken[y, x]) <= allowed * len(x)
            if attempt >= _TRIES or (free and self._stands_apart(spore, box)):
                break
        for outline in spore.outlines:
            cv2.fillPoly(self.taken, [(outline / self.cell).astype(np.int32)], 1)
        self.spores.append(spore)
        self.boxes = np.vstack([self.boxes, box])
        return spore

    def _stands_apart(self, spore: Spore, box: np.ndarray) -> bool:
        """Bodies may touch or cross, but one does not hide another."""
        gaps = np.hypot(*((self.boxes[:, :2] + self.boxes[:, 2:] - box[:2] - box[2:]) / 2).T)
        overlaps = box_iou(box, self.boxes)
        return bool((gaps > 0.8 * spore.width).all() and (overlaps <= _MAX_BOX_IOU).all())

    def _offers(self, shape: Spore, clumped: bool) -> Iterator[Spore]:
        """Endless places where the spore's middle is in view and its class can be seen."""
        rng, near = self.rng, 8 * clumped
        while True:
            angle, centre = rng.uniform(0, 2 * np.pi), rng.uniform(0, self.size)
            if (near := near - 1) >= 0:
                other = self.spores[rng.integers(len(self.spores))]
                axis = other.spine[-1] - other.spine[0]
                angle = heading(axis) + rng.normal(0, 0.3)
                gap = (shape.width + other.width) / 2 + span(shape.spine) * rng.uniform(-0.06, 0.12)
                aside = direction(heading(axis) + rng.choice((-1, 1)) * np.pi / 2)
                slip = rng.uniform(-0.5, 0.5) * (1 - other.width / span(other.spine))
                centre = other.spine[MIDDLE] + gap * aside + axis * slip
                if rng.random() < 0.3:  # end to end, as in a chain, or at any angle
                    angle = heading(axis) + rng.normal(0, 0.7)
                    centre = other.spine[-1] + direction(angle) * span(shape.spine) * 0.48
            if not in_view(centre, self.size):
                continue
            # Turning a spore round, and not moving it, keeps the rate at the edge unbiased.
            for turn in 0, np.pi:
                spore = shape.moved(angle + turn, centre)
                if not spore.tubes or self._shows_tube(spore):
                    yield spore
                    break

    def _shows_tube(self, spore: Spore) -> bool:
        lines = (until_edge(tube.line, self.size) for tube in spore.tubes)
        needed = 0.99 * self.shortest_tube * span(spore.spine)
        return any(len(line) and span(line) >= needed for line in lines)


def _outsiders(
    rng: np.random.Generator, strain: Strain, germinated: np.ndarray, size: Size
) -> Iterator[Spore]:
    """Spores in a band round the image, as dense as those within it."""
    band = strain.diameter / 2
    outer = np.add(size, 2 * band)
    count = rng.poisson(len(germinated) * outer.prod() / np.prod(size))
    centres = rng.uniform(0, outer, (count, 2)) - band
    for centre in centres[~in_view(centres, size)]:
        yield strain.grow(rng, rng.choice(germinated)).moved(rng.uniform(0, 2 * np.pi), centre)


def _box(spore: Spore, size: Size, boxes: str) -> np.ndarray:
    outlines = spore.outlines if boxes == "tubes" else [spore.outline]
    return enclosing_box(np.concatenate([visible_outline(line, size) for line in outlines]))


def _visible_tree(spore: Spore, size: Size) -> list[tuple[np.ndarray, int]]:
    """Each line up to where it first leaves the image, if it forks from a part that is kept."""
    tree: list[tuple[np.ndarray, int]] = []
    for tube in spore.tubes:
        if len(line := until_edge(tube.line, size)) > 1:
            kept = (b for b in tube.branches if np.isclose(line, b[0]).all(axis=1).any())
            branches = (until_edge(branch, size) for branch in kept)
            tree += [(line, -1), *((branch, len(tree)) for branch in branches if len(branch) > 1)]
    return tree


def _keypoints(spore: Spore, size: Size) -> np.ndarray:
    """Heads and Tails, each stopping where the body or its tube leaves the image."""
    halves = spore.spine[MIDDLE::-1], spore.spine[MIDDLE:]
    heads = np.array([until_edge(half, size)[-1] for half in halves])
    tails = heads.copy() if spore.tubes else np.full((2, 2), np.nan)
    for tube in spore.tubes:
        tails[tube.end] = until_edge(np.vstack([halves[tube.end], tube.line]), size)[-1]
    return np.vstack([heads, tails])
