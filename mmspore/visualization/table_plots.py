"""The figures that `reproduce` puts beside its tables."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

_CURVES = {"precision": "Precision", "recall": "Recall", "AP50": "AP50", "AP50_95": "AP50:95"}


def plot_pictures(pictures: Mapping[str, np.ndarray], title: str, inches: float = 4) -> Figure:
    """RGB images under their captions, each `inches` wide."""
    columns = len(pictures) if len(pictures) < 4 else math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    aspect = max(picture.shape[0] / picture.shape[1] for picture in pictures.values())
    size = (columns * inches, rows * (inches * aspect + 0.3) + 0.9)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    figure.suptitle(title)
    for place, (caption, picture) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(picture)
        axes.set_title(caption, fontsize="medium")
        axes.set_axis_off()
    return figure


def plot_history(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """Each model's validation figures, in a frame with the column `epoch`."""
    shown = {key: name for key, name in _CURVES.items() if any(key in c for c in curves.values())}
    figure = Figure(figsize=(3.2 * len(shown) + 1.5, 3.8), layout="constrained")
    figure.suptitle("Validation during training")
    for place, (key, name) in enumerate(shown.items(), 1):
        axes = figure.add_subplot(1, len(shown), place)
        for model, curve in curves.items():
            points = curve.reindex(columns=["epoch", key]).to_numpy(float)
            axes.plot(*points.T, "o-", markersize=4, label=model, clip_on=False)
        axes.set(xlabel="Epoch", title=name, ylim=(0, 1))
        axes.set_xlim(left=0)
    figure.legend(figure.axes[0].lines, list(curves), loc="outside right center", frameon=False)
    return figure


def plot_treatments(treatments: pd.DataFrame, title: str) -> Figure:
    """Bars of `rate_manual` beside `rate_machine`, and the same for the degree if it is there."""
    measures = [name for name in ("rate", "degree") if f"{name}_manual" in treatments] or ["count"]
    width = max(5.5, 2 + 0.7 * len(treatments))
    figure = Figure(figsize=(width, 1.8 + 2.6 * len(measures)), layout="constrained")
    figure.suptitle(title)
    places = np.arange(len(treatments))
    panels = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
    for axes, measure in zip(panels, measures, strict=True):
        for shift, scorer in ((-0.2, "manual"), (0.2, "machine")):
            heights = treatments.get(f"{measure}_{scorer}", np.nan)
            axes.bar(places + shift, heights, 0.4, label=scorer)
        axes.set_ylabel("Spores" if measure == "count" else f"Germination {measure} (%)")
        axes.set_xticks(places, treatments.index, rotation=30, ha="right")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
