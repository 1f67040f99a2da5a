"""What outlines and tubes say of a spore: its axis, its size, and the papers' four points."""

from dataclasses import replace

import numpy as np

from .geometry import body_lengths, box_centres, box_sizes, spore_sizes
from .lines import Lines
from .objects import Objects

# Where along its axis a body's width is taken. The widest of these counts.
_STATIONS = np.linspace(0.2, 0.8, 7)
# Of the spore's size. A model that puts the Heads closer than this has failed.
_LEAST_BODY = 0.5
# Of its box's longer side: no box holds so much tube that its body is smaller than this.
_LEAST_OF_BOX = 0.04


def placed_points(objects: Objects) -> np.ndarray:
    """(N, 4, 2) the keypoints, all NaN for a set that has none."""
    return np.full((len(objects), 4, 2), np.nan) if objects.keypoints is None else objects.keypoints


def four_points(objects: Objects) -> np.ndarray:
    """(N, 4, 2) in KEYPOINT_NAMES order: the placed points, or else a view of body and tubes.

    In the view, Heads are the ends of the body's axis, and a Tail is the tip of the longest tube
    that leaves nearer to its Head than to the other.
    """
    points = placed_points(objects).copy()
    if (tubes := objects.tubes) is None:
        return points
    headless = np.isnan(points[:, :2]).any(axis=(1, 2))
    points[headless, :2] = _axes(objects)[headless]
    viewed = np.isnan(points).any(axis=(1, 2)) & (headless | (tubes.tips > 0))
    points[viewed, 2:] = points[viewed, :2]
    lines = np.argsort(tubes.lines.lengths)
    lines = lines[(tubes.parents[lines] < 0) & viewed[tubes.owners[lines]]]
    owners = tubes.owners[lines]
    ends = nearer_ends(points[owners], tubes.lines.starts[lines])
    points[owners, 2 + ends] = tubes.lines.ends[lines]  # The last, and longest, is kept.
    return points


def nearer_ends(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(T,) 0 or 1: the Head of (T, 4, 2) points that lies nearer to each of (T, 2) places."""
    return np.linalg.norm(points[:, :2] - places[:, None], axis=-1).argmin(axis=1)


def without_collapsed_bodies(objects: Objects) -> Objects:
    """A model's points, less those with both Heads on one end, which give a degree of 1,000%."""
    if objects.keypoints is None or not len(objects):
        return objects
    body = body_lengths(objects.keypoints)
    usual = np.median(spore_sizes(objects.boxes, body))  # A box may hold the tubes.
    sides = box_sizes(objects.boxes).max(axis=1)
    collapsed = body < np.maximum(_LEAST_BODY * sides.clip(max=usual), _LEAST_OF_BOX * sides)
    return replace(objects, keypoints=np.where(collapsed[:, None, None], np.nan, objects.keypoints))


def outline_areas(outlines: Lines) -> np.ndarray:
    """(N,) NaN for an outline with no points."""
    owners, corners, following = _edges(outlines)
    doubled = np.bincount(owners, (corners.conj() * following).imag, len(outlines))
    return np.where(outlines.sizes > 0, abs(doubled) / 2, np.nan)


def outline_widths(outlines: Lines, axes: np.ndarray) -> np.ndarray:
    """(N,) the greatest thickness across (N, 2, 2) axes, which a body's curve does not add to."""
    owners, *sides = _edges(outlines)
    start, stop = (axes @ [1, 1j]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        # In each body's own frame, where its axis runs from 0 to 1.
        first, second = ((side - start[owners]) / (stop - start)[owners] for side in sides)
        along = (_STATIONS - first.real[:, None]) / (second - first).real[:, None]
    edges, stations = np.nonzero((along >= 0) & (along <= 1))
    heights = (first[edges] + along[edges, stations] * (second - first)[edges]).imag
    top, bottom = np.full((2, len(outlines), len(_STATIONS)), np.nan)
    np.fmax.at(top, (owners[edges], stations), heights)
    np.fmin.at(bottom, (owners[edges], stations), heights)
    return np.fmax.reduce(top - bottom, axis=1) * abs(stop - start)


def _axes(objects: Objects) -> np.ndarray:
    """(N, 2, 2) each outline's furthest points. A bare box with tubes gives its longer midline."""
    assert objects.tubes is not None
    sizes, centres = box_sizes(objects.boxes), box_centres(objects.boxes)
    reach = sizes * np.eye(2)[sizes.argmax(axis=1)] / 2
    axes = np.stack([centres - reach, centres + reach], axis=1)
    axes[objects.tubes.tips == 0] = np.nan
    if objects.contours is not None:
        known = objects.contours.sizes > 0
        outlines = objects.contours[known]
        first = _furthest(outlines, _furthest(outlines, centres[known]))
        axes[known] = np.stack([_furthest(outlines, first), first], axis=1)
    return axes


def _furthest(outlines: Lines, places: np.ndarray) -> np.ndarray:
    owners = np.repeat(np.arange(len(outlines)), outlines.sizes)
    distances = np.linalg.norm(outlines.points - places[owners], axis=1)
    return outlines.points[np.lexsort((distances, owners))[outlines.offsets[1:] - 1]]


def _edges(outlines: Lines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every corner: its outline, itself, and the next corner round. Points are x + iy."""
    known = outlines.sizes > 0
    following = np.arange(len(outlines.points)) + 1
    following[outlines.offsets[1:][known] - 1] = outlines.offsets[:-1][known]
    corners = outlines.points @ [1, 1j]
    return np.repeat(np.arange(len(outlines)), outlines.sizes), corners, corners[following]
