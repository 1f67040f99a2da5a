"""Taking a labelled image apart into cut-out spores and a clean background.

A box may hold only a spore's body, so cut-outs follow what stands out from the background. That
brings a spore's tube with it, and any neighbour that it touches, with the neighbour's label.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from tqdm import tqdm

from mmspore.errors import UserError
from mmspore.io.images import image_size, read_image
from mmspore.records import Field, ImageRef, Objects
from mmspore.records.geometry import box_centres, box_sizes

# Detail is looked for in a copy shrunk until a spore's box is about this wide, in pixels.
_WORKING_WIDTH = 24
# The mask reaches this far past an object, in original pixels at least. Blending erodes it by 6.
_LEAST_MARGIN = 8
# How far tubes are followed, in spore widths. A tangle too large to move is tried at the next.
_REACHES = (np.inf, 3, 1, 0)
_LARGEST_SHARE = 0.3
# Backgrounds stay in memory.
_BACKGROUND_PIXELS = 60_000_000
_MOST_BACKGROUNDS = 40


@dataclass(frozen=True, eq=False)
class Cutout:
    """A spore with its tubes, or several that touch."""

    # (H, W, 3) and (H, W) bool.
    pixels: np.ndarray
    mask: np.ndarray
    # In the cut-out's own pixels.
    objects: Objects
    # Whether the image's edge cut it at its top, left, bottom and right.
    cut: tuple[bool, ...]
    # The `brightness` of the image that it came from.
    brightness: float

    def turned(self, quarters: int) -> "Cutout":
        """Rotated anticlockwise by multiples of 90°."""
        if not quarters:
            return self
        objects = moved(self.objects, np.array([[0, -1], [1, 0]]), (0, self.mask.shape[1]))
        pixels, mask, cut = (
            np.rot90(self.pixels),
            np.rot90(self.mask),
            self.cut[-1:] + self.cut[:-1],
        )
        return Cutout(pixels, mask, objects, cut, self.brightness).turned(quarters - 1)


def moved(objects: Objects, matrix: np.ndarray, shift: tuple[float, float]) -> Objects:
    """Every (x, y) row times `matrix`, plus `shift`."""
    return objects.moved(lambda points: points @ matrix + shift)


def brightness(image: np.ndarray) -> float:
    """The background's grey level on a log scale, with an offset that keeps dark fields alike."""
    return math.log2(float(np.median(image[::8, ::8].mean(axis=2))) + 16)


def take_apart(
    fields: Sequence[Field], backgrounds: Sequence[ImageRef], most_spores: int
) -> tuple[list[Cutout], list[np.ndarray]]:
    """The cut-outs of `fields`, with the given backgrounds or else their own emptiest, erased."""
    cutouts, shares = [], {}
    for field in tqdm(fields, desc="Cutting out spores", unit="image", delay=1):
        image = read_image(field.image)
        foreground = Foreground(image, field.objects)
        cutouts += foreground.cutouts(image, most_spores)
        shares[field] = foreground.share
    if not cutouts:
        raise UserError(
            f"{fields[0].path.parent}: nothing can be cut out, because the objects lie in clumps "
            f"of more than {most_spores} (see --spores)"
        )
    if backgrounds:
        count = max(_BACKGROUND_PIXELS // math.prod(image_size(backgrounds[0])), 1)
        return cutouts, [read_image(image) for image in backgrounds[:count]]
    emptiest = [field for field in sorted(fields, key=shares.__getitem__) if shares[field] < 0.95]
    if not emptiest:
        raise UserError(f"{fields[0].path}: too crowded to give a background; use --background")
    count = max(_BACKGROUND_PIXELS // (emptiest[0].width * emptiest[0].height), 1)
    images = (
        (field, read_image(field.image)) for field in emptiest[: min(count, _MOST_BACKGROUNDS)]
    )
    return cutouts, [Foreground(image, field.objects).erased(image) for field, image in images]


class Foreground:
    """What is not background in one image, labelled or not, found in a shrunk copy."""

    def __init__(self, image: np.ndarray, objects: Objects) -> None:
        width = float(np.median(box_sizes(objects.boxes).min(axis=1)))
        self._objects, self._size = objects, image.shape[1::-1]
        self._brightness = brightness(image)
        scale = min(1.0, _WORKING_WIDTH / width)
        # The median takes out single hot pixels, which would chain far objects together.
        grey = cv2.medianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 3)
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._scale = np.divide(grey.shape[::-1], self._size)
        self._width = max(width * scale, 4.0)
        self._margin = round(max(0.2 * self._width, _LEAST_MARGIN * scale))
        self._labelled = self._draw_labels(grey.shape)
        self._detail = self._find_detail(grey)

    @property
    def share(self) -> float:
        """The part of the image that a clean background must paint over."""
        return float(self._covering(np.inf).mean())

    def cutouts(self, image: np.ndarray, most_spores: int) -> list[Cutout]:
        """Each labelled object is in one at most; those in too dense a clump are in none."""
        objects, cutouts = self._objects, []
        columns, rows = (box_centres(objects.boxes) * self._scale).astype(int).T
        left = np.ones(len(objects), bool)
        for reach in _REACHES:
            _, regions, stats, _ = cv2.connectedComponentsWithStats(self._covering(reach))
            region_of = regions[rows, columns]
            for region in np.unique(region_of[left]):
                members = region_of == region
                x, y, width, height, area = stats[region]
                is_small = area <= _LARGEST_SHARE * regions.size or members.sum() == 1
                if is_small and members.sum() <= most_spores and left[members].all():
                    mask = regions[y : y + height, x : x + width] == region
                    cutouts.append(self._cut(image, mask, x, y, objects[members]))
                    left &= ~members
            if not left.any():
                break
        return cutouts

    def erased(self, image: np.ndarray) -> np.ndarray:
        """The image with all its foreground painted over, in its own shading and grain."""
        covered = cv2.dilate(self._covering(np.inf), disk(self._margin))
        if covered.mean() > 0.9:
            covered = self._covering(np.inf)
        small = cv2.resize(image, covered.shape[::-1], interpolation=cv2.INTER_AREA)
        shading = _fill_smoothly(small.astype(np.float32), 1 - covered.astype(np.float32))
        shading = cv2.GaussianBlur(shading, (0, 0), self._width / 6)
        shading = cv2.resize(shading, self._size, interpolation=cv2.INTER_LINEAR)
        holes = cv2.resize(covered, self._size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        grain, clean = image - shading, image.copy()
        # Scratches and the lines round the frame are not grain, and must not be repeated.
        unfit = np.pad(holes[3:-3, 3:-3], 3, constant_values=True)
        limit = 2 * np.quantile(np.abs(grain[::4, ::4]), 0.75)
        # Each hole takes the grain of clean pixels at one offset, which keeps its texture.
        rng, (rows, columns) = np.random.default_rng(0), np.nonzero(holes)
        clean[holes] = shading[holes].round()
        for down, across in rng.integers(holes.shape, size=(40, 2)):
            donors = (rows + down) % holes.shape[0], (columns + across) % holes.shape[1]
            good = ~unfit[donors]
            here = rows[good], columns[good]
            painted = shading[here] + grain[donors[0][good], donors[1][good]].clip(-limit, limit)
            clean[here] = painted.round().clip(0, 255)
            rows, columns = rows[~good], columns[~good]
        return clean

    def _draw_labels(self, shape: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(shape, np.uint8)
        for box in (self._objects.boxes.reshape(-1, 2, 2) * self._scale).astype(int).tolist():
            cv2.rectangle(mask, *box, 1, cv2.FILLED)
        if self._objects.keypoints is not None:
            # Centre, Head, Tail: joined, so that a labelled point is never left behind.
            centres = box_centres(self._objects.boxes)
            for centre, points in zip(centres, self._objects.keypoints, strict=True):
                for end in (points[::2], points[1::2]):
                    path = np.vstack([centre, end[np.isfinite(end).all(axis=1)]]) * self._scale
                    cv2.polylines(mask, [path.astype(np.int32)], False, 1, thickness=3)
        return mask

    def _find_detail(self, grey: np.ndarray) -> np.ndarray:
        """Strong contrast with the surroundings, and the faint contrast that adjoins it."""
        surroundings = cv2.medianBlur(grey, int(1.5 * self._width) | 1)
        contrast = cv2.GaussianBlur(grey.astype(np.float32) - surroundings, (0, 0), 0.8)
        contrast = cv2.GaussianBlur(np.abs(contrast), (0, 0), 1.0)
        outside = contrast[self._labelled == 0]
        noise = max(float(np.quantile(outside, 0.3)), 0.6) if outside.size else np.inf
        seeds = (contrast > 7 * noise) | (self._labelled > 0)
        _, regions = cv2.connectedComponents(((contrast > 3.5 * noise) | seeds).astype(np.uint8))
        return np.isin(regions, np.unique(regions[seeds])).astype(np.uint8)

    def _covering(self, reach: float) -> np.ndarray:
        """Labelled objects and the detail within `reach` of them, with a margin."""
        mask = self._detail
        if np.isfinite(reach):
            distance = cv2.distanceTransform(1 - self._labelled, cv2.DIST_L2, 3)
            mask = mask & (distance <= reach * self._width)
        return cv2.dilate(mask, disk(self._margin))

    def _cut(self, image: np.ndarray, mask: np.ndarray, x: int, y: int, members: Objects) -> Cutout:
        height, width = mask.shape
        (x0, y0), (x1, y1) = (
            (np.array([[x, y], [x + width, y + height]]) / self._scale).round().astype(int)
        )
        # A gap of a few pixels is part of the object; a loop of tube may go round another spore.
        gaps, _ = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
        small = np.bincount(gaps.ravel())[gaps] < self._width**2
        mask = (mask | (small & (gaps > 0))).astype(np.uint8)
        return Cutout(
            image[y0:y1, x0:x1].copy(),
            cv2.resize(mask, (x1 - x0, y1 - y0), interpolation=cv2.INTER_NEAREST_EXACT) > 0,
            moved(members, np.eye(2), (-x0, -y0)),
            (y0 == 0, x0 == 0, y1 == self._size[1], x1 == self._size[0]),
            self._brightness,
        )


def disk(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _fill_smoothly(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pixels of weight 0 take the mean of ever wider surroundings."""
    if max(weights.shape) <= 2:
        return np.broadcast_to(np.average(image, (0, 1), weights + 1e-6), image.shape).astype(
            np.float32
        )
    sums, coarse_weights = cv2.pyrDown(image * weights[..., None]), cv2.pyrDown(weights)
    coarse = sums / np.maximum(coarse_weights, 1e-6)[..., None]
    coarse = _fill_smoothly(coarse, np.minimum(2 * coarse_weights, 1))
    around = cv2.pyrUp(coarse, dstsize=weights.shape[::-1])
    return around + weights[..., None] * (image - around)
