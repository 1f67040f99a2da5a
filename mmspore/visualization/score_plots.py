"""The pictures that `test` draws of a detector's scores."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mmspore.records import Field

from .overlays import BLUE, GREY, ORANGE, PINK, YELLOW, Layer, box_outlines, draw_overlay

_COMPARED = {
    "count": "Count",
    "rate": "Germination rate (%)",
    "small_count": "Small bundles",
    "small_area": "Their boxes' share of the image",
}


def plot_precision_recall(curves: Mapping[str, np.ndarray], title: str) -> Figure:
    figure = Figure(figsize=(4.8, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, precision in curves.items():
        recall = np.linspace(0, 1, len(precision))
        axes.plot(recall, precision, label=f"{name}: AP50 {precision.mean():.3f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.02), title=title)
    axes.legend(loc="lower left")
    return figure


def plot_confusion(matrix: np.ndarray, classes: Sequence[str], title: str) -> Figure:
    names = [*classes, "background"]
    figure = Figure(figsize=(2.6 + 0.7 * len(names), 2 + 0.7 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(matrix, cmap="Blues", vmin=0)
    for (row, column), count in list(np.ndenumerate(matrix))[:-1]:
        ink = "white" if count > matrix.max() / 2 else "black"
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=ink)
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(middles, names, rotation=30, ha="right")
    axes.set_yticks(middles, names)
    axes.set(xlabel="Predicted", ylabel="Labelled", title=title, ylim=(len(names), 0))
    return figure


def plot_against_labels(images: pd.DataFrame, title: str) -> Figure:
    """A dot an image, for each figure of `_COMPARED` that the labels give."""
    known = images.dropna(axis=1, how="all")
    panels = {key: name for key, name in _COMPARED.items() if f"labelled_{key}" in known}
    if "small_count" in panels:
        del panels["count"]  # of bundles, cavities and stems together
    figure = Figure(figsize=(4.2 * len(panels), 4.6), layout="constrained")
    figure.suptitle(title)
    for place, (key, name) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        pairs = images[[f"labelled_{key}", f"predicted_{key}"]].dropna().to_numpy()
        top = 1.05 * (pairs.max(initial=0) or 1)
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.plot(*pairs.T, "o", alpha=0.6, markersize=5, clip_on=False)
        if len(set(pairs[:, 0])) > 1:
            slope, intercept = np.polyfit(pairs[:, 0], pairs[:, 1], 1)
            fit = f"Least squares: y = {slope:.2f}x {intercept:+.2g}"
            axes.axline((0, intercept), slope=slope, color="C1", linewidth=1, label=fit)
            axes.legend(loc="upper left", frameon=False)
        axes.set(xlabel="Labelled", ylabel="Predicted", title=name, xlim=(0, top), ylim=(0, top))
    return figure


def draw_against_labels(image: np.ndarray, labelled: Field, predicted: Field) -> np.ndarray:
    """Labels in grey, under predictions in a colour for each class."""
    layers = []
    for field, colours in ((labelled, [GREY]), (predicted, [ORANGE, BLUE, PINK, YELLOW])):
        objects = field.objects
        for label in range(len(field.classes)):
            own, colour = objects[objects.labels == label], colours[label % len(colours)]
            layers.append(Layer(colour, box_outlines(own.boxes), closed=True))
            if own.keypoints is not None:
                layers.append(Layer(colour, own.keypoints[:, [2, 0, 1, 3]]))
    return draw_overlay(image, layers, labelled.objects.boxes)


def draw_heatmap(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """`heat` in 0-1, at any resolution, over the RGB image. Its root shows weak evidence too."""
    levels = cv2.resize((255 * np.sqrt(heat)).astype(np.uint8), image.shape[1::-1])
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(image, 0.4, colours, 0.6, 0)
