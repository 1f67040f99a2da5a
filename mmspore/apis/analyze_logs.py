"""Curves and timings from the figures that training logs."""

from collections.abc import Sequence
from pathlib import Path

from mmspore.io.training_logs import cal_train_time, read_curves, read_log

__all__ = ["cal_train_time", "plot_curve", "read_log"]


def plot_curve(
    logs: Sequence[str | Path],
    *,
    keys: Sequence[str] = ("loss",),
    legend: Sequence[str] = (),
    title: str | None = None,
    style: str | None = None,
    backend: str | None = None,
    start_epoch: int = 1,
    eval_interval: int = 1,
    out: str | Path | None = None,
) -> None:
    """Plot `keys` against the step, into `out` or else a window.

    `legend` has a name for each log, or for each key of each log. Of the validations, one in
    `eval_interval` is drawn.
    """
    from mmspore.visualization.training_plots import show_curves

    panels = read_curves(logs, keys, legend, start_epoch, eval_interval)
    show_curves(panels, title, style, backend, out)
