"""Dose-response curves and time courses, with their replicates and their EC50s or T50s."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

if TYPE_CHECKING:
    from mmspore.assay.effects import FittedSeries
    from mmspore.assay.experiments import Repeats


POINT_COLOUR, MARK_COLOUR = "#2166ac", "#c2410c"
# Okabe and Ito's colours, and shapes for printing without any.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#222222", "#e69f00", "#56b4e9", "#777777")
_MARKERS = "os^Dv<>p"
CURVES_A_PLOT = len(_COLOURS)
_MOST_TICKS = 8
# Of a figure and of a line of its key, in inches.
_WIDTH, _HEIGHT, _KEY_LINE = 5.6, 4.0, 0.2


def plot_curve(repeats: "Repeats", label: str) -> Figure:
    """Each experiment's replicates and curve. `label` names the response."""
    runs, several = repeats.runs, len(repeats.runs) > 1
    plot = _Plot(runs, repeats.title, label, len(runs) * several)
    plot.write(repeats.overall.summary)
    scale = 1 if runs[0].series.total is None else 100
    for number, run in enumerate(runs):
        plot.draw(run, run.series.x, run.series.y, scale, number)
    plot.close(100 if scale == 100 else None)
    for number, run in enumerate(runs):
        if run.fit and run.effects[50].error:
            plot.mark(run, scale * float(run.fit.values(run.effects[50].value)), number)
    if several:
        plot.key([f"Experiment {r.series.group['experiment']}: {r.summary}" for r in runs])
    return plot.figure


def plot_comparison(family: Sequence["Repeats"], compared: str, title: str, label: str) -> Figure:
    """Isolates or compounds together, each experiment as a percentage of its own control."""
    plot = _Plot([run for one in family for run in one.runs], title, label, len(family))
    plot.write("Points are means of replicates, with a line for each experiment")
    for number, repeats in enumerate(family):
        for run in repeats.runs:
            means = run.series.means
            control = float(run.fit.values(0)) if run.fit else means.get(0, 0)
            if control > 0:
                x, y = np.array(list(means.items())).T
                plot.draw(run, x, y, 100 / control, number)
    plot.close(None)
    plot.axes.axhline(50, c="#bbbbbb", lw=0.8, zorder=0)
    plot.key([f"{one.group[compared]}: {one.overall.summary}" for one in family])
    return plot.figure


class _Plot:
    """Doses lie on a log axis, with the control beside a break; times on a linear one."""

    def __init__(self, runs: Sequence["FittedSeries"], title: str, label: str, keys: int) -> None:
        series, below = runs[0].series, _KEY_LINE * keys
        self._height = _HEIGHT + below
        self.figure = Figure(figsize=(_WIDTH, self._height))
        box = (0.13, (below + 0.56) / self._height, 0.84, 2.76 / self._height)
        self.axes = self.figure.add_axes(box)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.set_ylabel(label, parse_math=False)
        unit = f" ({series.unit})" if series.unit else ""
        self.axes.set_xlabel(series.axis.capitalize() + unit, parse_math=False)
        title = textwrap.shorten(title, 56, placeholder="…") or title[:56]
        self.write(title, 0.24, fontsize=11, fontweight="bold")
        x = np.concatenate([run.series.x for run in runs])
        self._logarithmic, self._zero, self._lowest = series.axis == "dose", 0.0, 0.0
        if self._logarithmic and x.any():
            self._zero = _dose_axis(self.axes, np.unique(x[x > 0]), bool((x == 0).any()))

    def write(self, text: str, depth: float = 0.52, **style: object) -> None:
        options: dict = dict(fontsize=9, parse_math=False) | style
        self.figure.text(0.13, 1 - depth / self._height, text, **options)

    def draw(
        self, run: "FittedSeries", x: np.ndarray, y: np.ndarray, scale: float, number: int
    ) -> None:
        colour, marker = _style(number)
        self._lowest = min(self._lowest, scale * y.min(initial=0))
        points: dict = dict(ms=5, alpha=0.6, mew=0, c=colour, clip_on=False)
        self.axes.plot(self._place(x), scale * y, marker, **points)
        # A line through a step would suggest a slope that was not measured.
        if run.fit and run.has_slope:
            low, top = x[x > 0].min(), x.max()
            line = np.geomspace(low, top, 200) if self._logarithmic else np.linspace(0, top, 200)
            self.axes.plot(self._place(line), scale * run.fit.values(line), c=colour, lw=1.4)
            if self._logarithmic and (x == 0).any():
                self.axes.plot(self._zero, scale * run.fit.values(0), "_", c=colour, ms=18, mew=1.4)

    def close(self, top: float | None) -> None:
        """Fix the axes, which no later mark may stretch."""
        self.axes.set_xlim(self.axes.get_xlim())
        self.axes.set_ylim(self._lowest, top)

    def mark(self, run: "FittedSeries", level: float, number: int) -> None:
        effect, colour = run.effects[50], _style(number)[0]
        middle = self._place(np.full(2, effect.value))
        self.axes.plot(middle, [self._lowest, level], ":", c=colour, lw=1)
        self.axes.plot(self._place(np.array(effect.limits)), [level] * 2, "|-", c=colour, ms=7)

    def key(self, lines: Sequence[str]) -> None:
        styles = map(_style, range(len(lines)))
        handles = [Line2D([], [], c=colour, marker=marker, ms=5) for colour, marker in styles]
        short = [
            line.replace("95% interval ", "").replace(", between experiments", "") for line in lines
        ]
        self.figure.legend(handles, short, loc="lower left", frameon=False, fontsize=9)

    def _place(self, x: np.ndarray) -> np.ndarray:
        if not self._logarithmic:
            return x
        return np.log10(x, out=np.full(len(x), self._zero), where=x > 0)


def _style(number: int) -> tuple[str, str]:
    return _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]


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
