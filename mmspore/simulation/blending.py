"""Poisson synthesis: new fields made of cut-out spores on clean backgrounds."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmspore.records import Objects

from .blend_sources import Cutout, brightness, disk, moved

_EROSION = 3
# Room round the field and the cut-outs, in pixels, so that a spore can be blended up to the edge.
_PAD = 12
# How far a cut-out's brightness may be from the background's: a factor of two.
_BRIGHTNESS_GAP = 1.0
_PLACES_TRIED = 30
_FAILURES_ALLOWED = 20


class Blender:
    """Draws fields from one split's cut-outs and backgrounds."""

    def __init__(
        self, cutouts: Sequence[Cutout], backgrounds: Sequence[np.ndarray], spores: tuple[int, int]
    ) -> None:
        self._cutouts, self._backgrounds, self._spores = cutouts, backgrounds, spores
        classes = 1 + max(cutout.objects.labels.max() for cutout in cutouts)
        self._brightness = np.array([cutout.brightness for cutout in cutouts])
        # (cut-outs, classes)
        self._counts = np.array([np.bincount(c.objects.labels, minlength=classes) for c in cutouts])

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, Objects]:
        background, placed = self.arrange(rng)
        parts = [moved(cutout.objects, np.eye(2), corner) for cutout, corner in placed]
        objects = Objects.concatenate([self._cutouts[0].objects[:0], *parts])
        return paste(background, placed), objects

    def arrange(
        self, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[tuple[Cutout, tuple[int, int]]]]:
        """A background, and turned cut-outs with the (x, y) of their top left corners."""
        background = self._backgrounds[int(rng.integers(len(self._backgrounds)))]
        taken = np.zeros(background.shape[:2], bool)
        wanted = rng.integers(self._spores[0], self._spores[1] + 1)
        sizes, tally = self._counts.sum(axis=1), np.zeros(self._counts.shape[1], int)
        # A dark spore from a bright field would vanish on a dark one, and the reverse.
        gaps = np.abs(self._brightness - brightness(background))
        unused, placed, failures = gaps <= gaps.min() + _BRIGHTNESS_GAP, [], 0
        while tally.sum() < wanted and failures < _FAILURES_ALLOWED:
            # Clumps may take the count past `wanted`, or few of them would ever be drawn.
            fitting = unused & (sizes <= self._spores[1] - tally.sum())
            on_offer = np.flatnonzero(self._counts[fitting].any(axis=0))
            if not len(on_offer):
                break
            rarest = min(rng.permutation(on_offer), key=tally.__getitem__)
            # In proportion to the class's share, or mixed clumps would undo the balance.
            weights = fitting * self._counts[:, rarest] / sizes
            index = rng.choice(len(sizes), p=weights / weights.sum())
            unused[index] = False
            cutout = self._cutouts[index].turned(int(rng.integers(1, 4)))
            if corner := _claim_place(cutout, taken, rng):
                placed.append((cutout, corner))
                tally += self._counts[index]
            else:
                failures += 1
        return background, placed

    def panel(self, rng: np.random.Generator) -> np.ndarray:
        """One field as four pictures side by side: sources, masks, background and blend."""
        background, placed = self.arrange(rng)
        sources, masks = np.zeros_like(background), np.zeros_like(background)
        for cutout, corner in placed:
            window = _window(cutout, corner)
            sources[window][cutout.mask] = cutout.pixels[cutout.mask]
            masks[window][cutout.mask] = 255
        pictures = dict(
            source=sources, mask=masks, background=background, blend=paste(background, placed)
        )
        scale, titled = min(1, 800 / background.shape[1]), []
        for title, picture in pictures.items():
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            picture = np.pad(picture, ((36, 4), (4, 4), (0, 0)), constant_values=255)
            cv2.putText(picture, title, (6, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 0, 1, cv2.LINE_AA)
            titled.append(picture)
        return np.hstack(titled)


def paste(background: np.ndarray, placed: Sequence[tuple[Cutout, tuple[int, int]]]) -> np.ndarray:
    """Give each mask its cut-out's gradients, and the background's values on its border."""
    canvas = cv2.copyMakeBorder(background, *[_PAD] * 4, cv2.BORDER_REFLECT)
    for cutout, (x, y) in placed:
        pixels, mask = _padded(cutout)
        height, width = mask.shape
        # OpenCV centres the mask's bounding rectangle on the point, not the whole source.
        left, top, across, down = cv2.boundingRect(mask)
        centre = left + across // 2, top + down // 2
        window = canvas[y : y + height, x : x + width]
        window[:] = cv2.seamlessClone(pixels, window, mask, centre, cv2.NORMAL_CLONE)
    return np.ascontiguousarray(canvas[_PAD:-_PAD, _PAD:-_PAD])


def _padded(cutout: Cutout) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the eroded mask, with _PAD more on every side."""
    # Where the image's edge cut an object, it fades to the background's colour beyond that
    # edge. Its brightness would otherwise count as the border's, and be taken out of it.
    top, left, bottom, right = (_PAD * cut for cut in cutout.cut)
    mask = np.pad(cutout.mask.astype(np.uint8) * 255, ((top, bottom), (left, right)), "edge")
    mask = np.pad(mask, ((_PAD - top, _PAD - bottom), (_PAD - left, _PAD - right)))
    mask = cv2.erode(mask, disk(_EROSION), borderValue=0)
    pixels = np.pad(cutout.pixels, ((_PAD, _PAD), (_PAD, _PAD), (0, 0)), "edge")
    if any(cutout.cut):
        inner = np.s_[_PAD:-_PAD, _PAD:-_PAD]
        rim = cutout.mask & (mask[inner] == 0)
        colour = np.median(cutout.pixels[rim] if rim.any() else cutout.pixels[0], axis=0)
        weights = np.pad(np.ones(cutout.mask.shape, np.float32), _PAD // 3, "linear_ramp")
        weights = np.pad(weights, _PAD - _PAD // 3)[..., None]
        pixels = (colour + weights * (pixels - colour)).round().astype(np.uint8)
    return pixels, mask


def _claim_place(
    cutout: Cutout, taken: np.ndarray, rng: np.random.Generator
) -> tuple[int, int] | None:
    """A free spot, which is then marked in `taken`. A side that was cut goes against the edge."""
    room = np.subtract(taken.shape, cutout.mask.shape)
    low = np.where(cutout.cut[2:], room, 0)
    high = np.where(cutout.cut[:2], 0, room)
    if (room >= 0).all() and (low <= high).all():
        for y, x in rng.integers(low, high + 1, (_PLACES_TRIED, 2)).tolist():
            window = taken[_window(cutout, (x, y))]
            if not (window & cutout.mask).any():
                window |= cutout.mask
                return x, y
    return None


def _window(cutout: Cutout, corner: tuple[int, int]) -> tuple[slice, slice]:
    (x, y), (height, width) = corner, cutout.mask.shape
    return slice(y, y + height), slice(x, x + width)
