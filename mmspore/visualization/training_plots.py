"""Curves of training runs."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from matplotlib.backends import backend_registry
from matplotlib.figure import Figure

from mmspore.errors import UserError
from mmspore.io.files import atomic_path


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


def show_curves(
    panels: Mapping[str, list[tuple[str, pd.Series]]],
    title: str | None,
    style: str | None,
    backend: str | None,
    out: str | Path | None,
) -> None:
    """Into `out`, or else a window."""
    seaborn = f"seaborn-v0_8-{style}"  # MMLab's tool takes seaborn's names
    try:
        if backend:
            pyplot.switch_backend(backend)
        if not out and not has_windows():
            raise UserError("there is no window to plot in; name a file with --out")
        with pyplot.style.context(seaborn if seaborn in pyplot.style.available else style or {}):
            figure = Figure() if out else pyplot.figure()
            plot_curves(figure, panels, title)
            if out:
                with atomic_path(Path(out)) as partial:
                    figure.savefig(partial, format=Path(out).suffix[1:] or "png", dpi=150)
            else:
                pyplot.show()
    except (ImportError, OSError, ValueError) as error:  # an unknown back end, style or format
        raise UserError(f"cannot plot: {error}") from error
