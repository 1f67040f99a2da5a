"""Plots of stem traits, and of their agreement with labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_FILL, _INK, _ACCENT = "#a9cfe6", "#1c2630", "#0b6aa2"


def plot_spread(means: pd.Series, label: str) -> Figure:
    """A histogram, for more accessions than could each have a bar."""
    figure, axes = _canvas(5.6, 3)
    axes.hist(means.dropna(), bins="sturges", color=_FILL, edgecolor="white")
    axes.set(xlabel=label, ylabel="Accessions")
    return figure


def plot_against_manual(manual: pd.Series, machine: pd.Series, title: str) -> Figure:
    """One point an image, with the line of equality and the least-squares line."""
    figure, axes = _canvas(3.9, 3.9)
    low, high = min(manual.min(), machine.min()), max(manual.max(), machine.max())
    margin = 0.1 * (high - low or high or 1)
    ends = np.array([low - margin, high + margin])
    axes.plot(ends, ends, "--", color="#8a949d", linewidth=1, label="equal")
    if manual.nunique() > 1:
        slope, intercept = np.polyfit(manual, machine, 1)
        label = f"y = {slope:.2f} x {intercept:+z.2f}"
        axes.plot(ends, slope * ends + intercept, color=_ACCENT, linewidth=1.2, label=label)
    axes.plot(manual, machine, "o", color=_INK, alpha=0.6, markersize=4)
    axes.set(title=title, xlabel="Labelled", ylabel="Measured", xlim=ends, ylim=ends, aspect=1)
    axes.legend(frameon=False, loc="upper left")
    return figure


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
