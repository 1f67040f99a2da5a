"""Reading the figures that training logs."""

import json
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
