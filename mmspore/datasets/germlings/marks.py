"""The labels of a scene as flat arrays, and the maps that the network should answer with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mmspore.morphology import maps
from mmspore.records.geometry import enclosing_box
from mmspore.simulation.lines import arc_length

OUTLINE_POINTS = 16
_SAMPLES = 32  # of an outline, before its series is cut short
# Spreads of the peaks and ridges, in px.
_LINE_SPREAD, _END_SPREAD, _CENTRE_SPREAD = 1.5, 2.2, 2.2
_MOST_BODIES = 20  # of a crop, whose outlines and classes are learnt


class Germling(NamedTuple):
    box: np.ndarray
    outline: np.ndarray | None
    germinated: float  # NaN where the labels do not say
    tree: Sequence[tuple[np.ndarray, int]] = ()


@dataclass(frozen=True, eq=False)
class Marks:
    """Points are complex numbers, x + iy, in pixels."""

    # (N, _SAMPLES). For a body that has only a box, the ellipse in it.
    outlines: np.ndarray
    outlined: np.ndarray
    germinated: np.ndarray
    # Points at every pixel along the centre lines, and the unit direction of growth at each.
    line: np.ndarray
    growth: np.ndarray
    roots: np.ndarray
    tips: np.ndarray

    @classmethod
    def of(cls, germlings: Sequence[Germling], hyphae: Sequence[np.ndarray] = ()) -> Self:
        tubes = [(line, parent) for germling in germlings for line, parent in germling.tree]
        lines = [line for line, _ in tubes] + list(hyphae)
        dense = [_complex(maps.resampled(line, int(arc_length(line)) + 2)) for line in lines]
        growth = np.concatenate([[], *(np.gradient(points) for points in dense)])
        return cls(
            outlines=np.reshape([_even_outline(one) for one in germlings], (-1, _SAMPLES)),
            outlined=np.array([one.outline is not None for one in germlings], bool),
            germinated=np.array([one.germinated for one in germlings], float),
            line=np.concatenate([[], *dense]),
            growth=growth / np.maximum(abs(growth), 1e-9),
            roots=np.array([complex(*line[0]) for line, parent in tubes if parent < 0], complex),
            tips=np.array([points[-1] for points in dense], complex),
        )

    def moved(self, origin: complex, mirrored: bool, turn: complex, shift: complex) -> Self:
        """Taken about `origin`, perhaps mirrored top to bottom, turned, and then shifted."""

        def spin(vectors: np.ndarray) -> np.ndarray:
            return (vectors.conj() if mirrored else vectors) * turn

        outlines, line, roots, tips = (
            spin(points - origin) + shift
            for points in (self.outlines, self.line, self.roots, self.tips)
        )
        outlines = outlines[:, ::-1] if mirrored else outlines
        return type(self)(
            outlines, self.outlined, self.germinated, line, spin(self.growth), roots, tips
        )


def encode(marks: Marks, side: int) -> dict[str, np.ndarray]:
    """The targets for a square crop at the origin. Maps have their channels last."""
    series = np.fft.fft(marks.outlines, axis=1)[:, maps.ORDERS] / _SAMPLES
    centres, major = series[:, maps.ORDERS == 0][:, 0], series[:, maps.ORDERS == 1]
    # An outline may start anywhere. Making its first term real picks one start.
    series = series * np.exp(-1j * np.angle(major) * maps.ORDERS)
    stretch = series[:, maps.ORDERS == -1][:, 0]
    # The middle of a long body is less certain along it, so that its peak is a short ridge.
    axes = 0.22 * abs(stretch) * np.exp(0.5j * np.angle(stretch))
    ridges = centres[:, None] + axes[:, None] * (-1, -0.5, 0, 0.5, 1)
    heights = np.broadcast_to((0.7, 0.9, 1, 0.9, 0.7), ridges.shape)

    fine = np.zeros((side // maps.FINE_STRIDE,) * 2 + (maps.FINE_CHANNELS,), np.float32)
    _splat(fine[..., maps.CENTRE], ridges.ravel(), _CENTRE_SPREAD, heights.ravel())
    _splat(fine[..., maps.LINE], marks.line, _LINE_SPREAD)
    _splat(fine[..., maps.ROOT], marks.roots, _END_SPREAD)
    _splat(fine[..., maps.TIP], marks.tips, _END_SPREAD)
    shown = np.flatnonzero(_within(centres, side, 0))[:_MOST_BODIES]
    bodies = _bodies(series[shown], marks.outlined[shown], marks.germinated[shown], side)
    return dict(fine=fine, directions=_directions(marks, side), **bodies)


def decode_bodies(targets: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes that `encode` was given, and whether each body has germinated."""
    real = np.flatnonzero(targets["given"].any(axis=1))[::4]
    rows, columns = np.divmod(targets["cells"][real], len(targets["directions"]))
    cells = (np.column_stack([columns, rows]) + 0.5) * maps.COARSE_STRIDE
    return enclosing_box(targets["outlines"][real] + cells[:, None]), targets["germinated"][
        real
    ] > 0


def _bodies(
    series: np.ndarray, outlined: np.ndarray, germinated: np.ndarray, side: int
) -> dict[str, np.ndarray]:
    """Each body at the four coarse cells round its centre, padded to a fixed number."""
    columns, rows = (
        cells.clip(0, side // maps.COARSE_STRIDE - 1).ravel()
        for cells in _cells_round(series[:, maps.ORDERS == 0][:, 0], maps.COARSE_STRIDE, 2)
    )
    turns = np.outer(maps.ORDERS, np.arange(OUTLINE_POINTS) / OUTLINE_POINTS)
    outlines = (series @ np.exp(2j * np.pi * turns)).repeat(4, axis=0)
    outlines -= (columns + 0.5 + 1j * (rows + 0.5))[:, None] * maps.COARSE_STRIDE
    targets = dict(
        cells=rows * (side // maps.COARSE_STRIDE) + columns,
        outlines=np.stack([outlines.real, outlines.imag], axis=-1).astype(np.float32),
        germinated=np.nan_to_num(germinated).repeat(4).astype(np.float32),
        # Whether it has an outline, only a box, and a class.
        given=np.column_stack([outlined, ~outlined, np.isfinite(germinated)]).repeat(4, axis=0),
    )
    return {
        name: np.concatenate([v, np.zeros((4 * _MOST_BODIES - len(v), *v.shape[1:]), v.dtype)])
        for name, v in targets.items()
    }


def _directions(marks: Marks, side: int) -> np.ndarray:
    """Each point of a line marks the two directions next to its own, in the cells round it."""
    count = side // maps.COARSE_STRIDE
    directions = np.zeros((count + 2, count + 2, maps.DIRECTIONS), np.float32)
    shown = _within(marks.line, side, 0)
    columns, rows = _cells_round(marks.line[shown], maps.COARSE_STRIDE, 2)
    bins = np.angle(marks.growth[shown])[:, None] * maps.DIRECTIONS / (2 * np.pi)
    for near in np.floor(bins), np.floor(bins) + 1:
        shares = np.minimum(1.5 * (1 - abs(bins - near)), 1).astype(np.float32)
        np.maximum.at(
            directions, (rows + 1, columns + 1, near.astype(int) % maps.DIRECTIONS), shares
        )
    return directions[1:-1, 1:-1]


def _splat(
    plane: np.ndarray, points: np.ndarray, spread: float, heights: np.ndarray | None = None
) -> None:
    shown = _within(points, len(plane) * maps.FINE_STRIDE, 2 * spread)
    if not len(points := points[shown]):
        return
    columns, rows = _cells_round(points, maps.FINE_STRIDE, 2 * round(1.3 * spread))
    columns, rows = columns.clip(0, len(plane) - 1), rows.clip(0, len(plane) - 1)
    gaps = abs((columns + 0.5 + 1j * (rows + 0.5)) * maps.FINE_STRIDE - points[:, None])
    values = np.exp(-0.5 * (gaps / spread) ** 2) * (1 if heights is None else heights[shown, None])
    np.maximum.at(plane, (rows, columns), values.astype(np.float32))


def _cells_round(points: np.ndarray, stride: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Columns and rows, each (P, side²), of the square of cells nearest to each point."""
    across, down = np.divmod(np.arange(side**2), side)
    left, top = (np.rint(v / stride - side / 2).astype(int) for v in (points.real, points.imag))
    return left[:, None] + across, top[:, None] + down


def _within(points: np.ndarray, side: int, margin: float) -> np.ndarray:
    offsets = points - side / 2 * (1 + 1j)
    return np.maximum(abs(offsets.real), abs(offsets.imag)) < side / 2 + margin


def _complex(points: np.ndarray) -> np.ndarray:
    return points[:, 0] + 1j * points[:, 1]


def _even_outline(germling: Germling) -> np.ndarray:
    """Points that would be evenly spaced if the body were squeezed round, from x towards y.

    An ellipse of any slenderness then needs only the first terms of its series.
    """
    if germling.outline is None:
        (x0, y0, x1, y1), turn = germling.box, np.arange(_SAMPLES) * 2 * np.pi / _SAMPLES
        return (x0 + x1 + (x1 - x0) * np.cos(turn)) / 2 + 0.5j * (
            y0 + y1 + (y1 - y0) * np.sin(turn)
        )
    ring = maps.resampled(np.vstack([germling.outline, germling.outline[:1]]), 2 * _SAMPLES + 1)
    centre = ring.mean(axis=0)
    _, spreads, axes = np.linalg.svd(ring - centre, full_matrices=False)
    squeeze = axes.T / np.maximum(spreads, 1e-3)
    even = maps.resampled((ring - centre) @ squeeze, _SAMPLES + 1)[:-1] @ np.linalg.inv(squeeze)
    points = _complex(even)
    # Cutting the series short blunts pointed ends, so the body is stretched by what that loses.
    kept = np.isin(np.fft.fftfreq(_SAMPLES, 1 / _SAMPLES), maps.ORDERS)
    axis = complex(*axes[0])
    blunt = np.ptp((np.fft.ifft(np.fft.fft(points) * kept) / axis).real)
    stretch = np.ptp(germling.outline @ axes[0]) / max(blunt, 1e-3)
    points += (stretch - 1) * axis * (points / axis).real
    clockwise = (points.conj() * np.roll(points, -1)).imag.sum() < 0
    return (points[::-1] if clockwise else points) + complex(*centre)
