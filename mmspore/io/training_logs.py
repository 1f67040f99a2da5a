"""Reading the figures that training logs."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError

from .files import read_bytes

MOST_BYTES = 500 * 10**6


def read_log(log: str | Path) -> pd.DataFrame:
    """A row for each logged step and each validation, from a scalars.json or a whole work dir.

    In a work dir, a resumed run replaces the steps that it went over again. `run` numbers them.
    """
    path = Path(log)
    files = sorted(path.glob("**/vis_data/scalars.json")) if path.is_dir() else [path]
    if len({file.parents[2] for file in files if path.is_dir()}) > 1:
        raise UserError(f"{path}: holds several work dirs; name each of them")
    runs = [run for run in map(_read_run, files) if "iter" in run]  # `test` logs no steps
    if not runs:
        raise UserError(f"{path}: no training log here; give a work dir or its scalars.json")
    table = runs[0].assign(run=0)
    for number, run in enumerate(runs[1:], 1):
        table = pd.concat([table[table.step < run.step.min()], run.assign(run=number)])
    return table.reset_index(drop=True)


def _read_run(path: Path) -> pd.DataFrame:
    # What follows the last newline is empty, or was cut short by a kill.
    lines = read_bytes(path, MOST_BYTES).split(b"\n")[:-1]
    try:
        run = pd.DataFrame([dict(json.loads(line)) for line in lines if line.strip()])
    except (ValueError, TypeError) as error:
        raise UserError(f"{path}: not a JSON log; give vis_data/scalars.json") from error
    if {"epoch", "iter"} <= {*run}:  # Stock loops number their validations by epoch.
        run[["step", "epoch"]] = run[["iter", "epoch"]].ffill()
    return run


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


def read_curves(
    logs: Sequence[str | Path],
    keys: Sequence[str],
    legend: Sequence[str],
    start_epoch: int,
    eval_interval: int,
) -> dict[str, list[tuple[str, pd.Series]]]:
    """For each key, each log's name and its values by step."""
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
    return panels
