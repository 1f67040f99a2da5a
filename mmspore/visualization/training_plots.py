"""Curves of training runs."""

from collections.abc import Mapping

import pandas as pd
from matplotlib import pyplot
from matplotlib.backends import backend_registry
from matplotlib.figure import Figure


def has_windows() -> bool:
    """False on a server, where matplotlib settles on a back end that only writes files."""
    return backend_registry.resolve_backend(pyplot.get_backend())[1] is not None


def plot_curves(
    figure: Figure, panels: Mapping[str, list[tuple[str, pd.Series]]], title: str | None
) -> None:
    """A panel for each key, since their scales differ, with a labelled curve for each run."""
    figure.set(size_inches=(6.4, 1.2 + 2.4 * len(panels)), layout_engine="constrained")
    figure.suptitle(title or "", parse_math=False)
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (key, curves) in zip(column, panels.items(), strict=True):
        lines = [axes.plot(v, marker="o" if len(v) < 30 else None)[0] for _, v in curves]
        for text in axes.legend(lines, [name for name, _ in curves]).get_texts():
            text.set_parse_math(False)
        axes.set_ylabel(key)
    column[-1].set_xlabel("Step")
