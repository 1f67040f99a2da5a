"""A dose-response curve or a time course, with its replicates and its EC50 or T50."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from mmspore.assay.effects import FittedSeries


POINT_COLOUR, LINE_COLOUR, MARK_COLOUR = "#2166ac", "#222222", "#c2410c"
_MOST_TICKS = 8


def plot_curve(fitted: "FittedSeries") -> Figure:
    """Doses lie on a log axis, with the control beside a break; times on a linear one."""
    series, effect = fitted.series, fitted.effects[50]
    figure = Figure(figsize=(5.6, 4.0))
    axes = figure.add_axes((0.13, 0.14, 0.84, 0.69))
    axes.spines[["top", "right"]].set_visible(False)
    scale = 1 if series.total is None else 100
    name = "germination (%)" if scale == 100 else series.response.replace("_", " ")
    axes.set_ylabel(name.capitalize(), parse_math=False)
    unit = f" ({series.unit})" if series.unit else ""
    axes.set_xlabel(series.axis.capitalize() + unit, parse_math=False)
    title = textwrap.shorten(fitted.title, 56, placeholder="…") or fitted.title[:56]
    figure.text(0.13, 0.94, title, fontsize=11, fontweight="bold", parse_math=False)
    figure.text(0.13, 0.87, fitted.summary, fontsize=9, color=MARK_COLOUR, parse_math=False)
    tested = np.unique(series.x[series.x > 0])
    if not len(tested):
        return figure

    logarithmic, top = series.axis == "dose", tested[-1]
    place = np.log10 if logarithmic else np.asarray
    zero = _dose_axis(axes, tested, bool((series.x == 0).any())) if logarithmic else 0.0
    at = np.where(series.x > 0, place(np.maximum(series.x, tested[0])), zero)
    axes.plot(at, scale * series.y, "o", ms=5, alpha=0.6, mew=0, c=POINT_COLOUR, clip_on=False)
    # A line through a step would suggest a slope that was not measured.
    if fitted.fit and fitted.has_slope:
        x = np.geomspace(tested[0], top, 200) if logarithmic else np.linspace(0, top, 200)
        axes.plot(place(x), scale * fitted.fit.values(x), c=LINE_COLOUR, lw=1.4)
        if logarithmic and (series.x == 0).any():
            axes.plot(zero, scale * fitted.fit.values(0), "_", c=LINE_COLOUR, ms=18, mew=1.4)
    axes.set_xlim(axes.get_xlim())
    axes.set_ylim(min(0, series.y.min()), 100 if scale == 100 else None)
    if fitted.fit and effect.error:
        level, middle = scale * fitted.fit.values(effect.value), place(effect.value)
        axes.plot([middle] * 2, [axes.get_ylim()[0], level], ":", c=MARK_COLOUR, lw=1)
        axes.plot(place(effect.limits), [level] * 2, "|-", c=MARK_COLOUR, lw=1.6, ms=7)
    return figure


def _dose_axis(axes: Axes, doses: np.ndarray, with_control: bool) -> float:
    """Label the axis, whose coordinate is log10(dose). Returns the place of the control."""
    low, high = np.log10(doses[[0, -1]])
    span = high - low or 1
    zero, gap = low - 0.22 * span, low - 0.11 * span
    ticks = {zero: "0"} if with_control else {}
    for dose in doses:
        if np.log10(dose) - max(ticks, default=-np.inf) >= span / (_MOST_TICKS + 1):
            ticks[np.log10(dose)] = f"{dose:.4g}" if dose < 1000 else f"{dose:.0f}"
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(min(ticks) - 0.06 * span, high + 0.05 * span)
    if with_control:
        ends = [gap - 0.012 * span, gap + 0.012 * span]
        on_axis: dict = dict(transform=axes.get_xaxis_transform(), clip_on=False, zorder=3)
        axes.plot(ends, [0, 0], c="white", lw=3, solid_capstyle="butt", **on_axis)
        slash = [(-0.5, -1), (0.5, 1)]
        axes.plot(ends, [0, 0], ls="", marker=slash, ms=9, c="black", gid="axis-break", **on_axis)
    return zero
