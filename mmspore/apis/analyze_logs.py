"""Curves and timings from the figures that training logs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.files import atomic_path
from mmspore.io.training_logs import read_log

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
    from matplotlib import pyplot
    from matplotlib.figure import Figure

    from mmspore.visualization.training_plots import has_windows, plot_curves

    names = list(legend or map(str, logs))
    if len(names) == len(logs):
        names = [name for name in names for _ in keys]
    if len(names) != len(logs) * len(keys):
        raise UserError(f"--legend needs {len(logs)} names, or {len(logs) * len(keys)}")
    panels: dict[str, list[tuple[str, pd.Series]]] = {key: [] for key in keys}
    for log in logs:
        table = read_log(log).set_index("step")
        if "epoch" in table:
            table = table[table.epoch >= start_epoch]
        for key in keys:
            if key not in table:
                known = table.columns.drop(["iter", "run"])
                raise UserError(f"{log} has no {key}, only {', '.join(known)}")
            rows = table[table[key].notna()]
            every = max(eval_interval, 1) if rows.iter.isna().all() else 1
            panels[key].append((names.pop(0), rows[key].iloc[::every]))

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


def cal_train_time(logs: Sequence[str | Path], include_outliers: bool = False) -> pd.DataFrame:
    """Seconds a step, with a row for each log. A run's first figure, its warm-up, is an outlier."""
    rows = {}
    for log in logs:
        timed = read_log(log).dropna(subset="iter")
        if not include_outliers:
            timed = timed[timed.run.duplicated()]
        if timed.empty:
            raise UserError(f"{log} holds only a first step; add --include-outliers")
        seconds = timed.time.agg(["mean", "std", "min", "max"])
        rows[str(log)] = {**seconds, "data_time": timed.data_time.mean()}
    return pd.DataFrame.from_dict(rows, orient="index")
