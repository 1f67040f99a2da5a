"""Followed spores: their tubes' lengths through time, and strips of their frames."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mmspore.assay.histories import Histories
from mmspore.records import Field
from mmspore.records.geometry import box_centres

from .curve_plots import MARK_COLOUR, POINT_COLOUR
from .overlays import BLUE, GREEN, ORANGE, Layer, box_outlines, draw_overlay, resize

_MOST_LINES = 300


def plot_growth(
    series: Sequence[Histories], title: str, length_unit: str, time_unit: str
) -> Figure:
    """A line for each spore's tubes."""
    lines = [
        np.column_stack([one.times, lengths])[np.isfinite(lengths)]
        for one in series
        for lengths in one.lengths[one.counted & np.isfinite(one.growth_rates)]
    ]
    figure = Figure(figsize=(5.6, 4))
    axes = figure.add_axes((0.13, 0.14, 0.84, 0.72))
    shown = lines[:: -(-len(lines) // _MOST_LINES) or 1]
    axes.add_collection(LineCollection(shown, colors=POINT_COLOUR, linewidths=0.7, alpha=0.45))
    axes.plot(*np.array([line[0] for line in shown]).T, ".", c=MARK_COLOUR, ms=3)
    axes.set(xlabel=f"Time ({time_unit})", ylabel=f"Tube length ({length_unit})")
    axes.set_xlim(left=min(one.times[0] for one in series))
    axes.set_ylim(bottom=0)
    axes.set_title(title[:56], loc="left", fontsize=11, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def track_tile(
    image: np.ndarray, field: Field, track: int, germinated: bool, reach: float, side: int
) -> np.ndarray:
    """A square of `side` px that shows `reach` px to each side of a spore. Grey if it is unseen."""
    own = field.objects[np.flatnonzero(field.objects.tracks == track)]
    if not len(own):
        return np.full((side, side, 3), 225, np.uint8)
    size = int(min(2 * reach, *image.shape[:2]))
    room = np.subtract(image.shape[1::-1], size)
    x, y = (box_centres(own.boxes[0]) - size / 2).clip(0, room).astype(int)
    own = own.moved(lambda points: (points - [x, y]) * side / size)
    layers = [Layer(ORANGE if germinated else BLUE, box_outlines(own.boxes), closed=True)]
    if own.tubes is not None:
        layers.append(Layer(GREEN, list(own.tubes.lines)))
    return draw_overlay(resize(image[y : y + size, x : x + size], side), layers, own.boxes)
