"""Each treatment's figure with its interval, and the replicates behind it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

_BAR, _CONTROL_BAR, _INK = "#a9cfe6", "#cfd5da", "#1c2630"


def plot_treatments(
    treatments: pd.DataFrame,
    replicates: Sequence[np.ndarray],
    measure: str,
    label: str,
    top: float,
) -> Figure:
    """One bar for each row, which has `title`, `is_control`, and `measure` with its limits.

    `replicates` holds each row's single values, and `top` is where the axis ends. Letters of
    significance, if the rows have them, stand at the right.
    """
    places = np.arange(len(treatments))
    figure = Figure(figsize=(5.2, 0.9 + 0.38 * max(len(places), 2)), layout="constrained")
    axes = figure.subplots()
    colours = np.where(treatments["is_control"], _CONTROL_BAR, _BAR)
    axes.barh(places, treatments[measure], 0.7, color=colours)
    limits = treatments[f"{measure}_lower"], treatments[f"{measure}_upper"]
    axes.hlines(places, *limits, color=_INK, linewidth=1.2)
    for values in limits:
        axes.vlines(values, places - 0.12, places + 0.12, color=_INK, linewidth=1.2)
    bottom = np.nanmin(np.concatenate([[0], *replicates]))
    # Replicates are staggered, so that equal values stay visible.
    steps = [np.linspace(-0.3, 0.3, len(values) + 2)[1:-1] for values in replicates]
    heights = np.concatenate([place + step for place, step in enumerate(steps)])
    style: dict = dict(markersize=4, markerfacecolor="white", color=_INK, markeredgewidth=0.8)
    axes.plot(np.concatenate(replicates), heights, "o", clip_on=False, **style)
    axes.set_yticks(places, [_shortened(title) for title in treatments["title"]], parse_math=False)
    axes.set(xlabel=label, xlim=(bottom, top), ylim=(len(places) - 0.4, -0.6), axisbelow=True)
    for place, letters in enumerate(treatments.get(f"{measure}_letters", ())):
        axes.text(1.02, place, letters, va="center", transform=axes.get_yaxis_transform())
    axes.grid(axis="x", color="#e6eaee")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _shortened(title: str, longest: int = 44) -> str:
    half = longest // 2
    return title if len(title) <= longest else f"{title[:half]}…{title[-half:]}"
