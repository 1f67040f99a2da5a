"""Training the model of a config."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.pipeline.model_choice import check_settings


def train(
    config: str | Path,
    *,
    data: str | Path | None = None,
    work_dir: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    load_from: str | Path | None = None,
    resume: bool | str | Path = False,
    overwrite: bool = False,
    germinated: Sequence[str] = (),
    diameter: float | None = None,
    group_by: str | None = None,
    samples: str | Path | None = None,
    validate: bool = True,
    amp: bool | None = None,
    auto_scale_lr: bool = False,
    tensorboard: bool = False,
    show_dir: str | Path | None = None,
    show: bool = False,
    wait_time: float = 2,
    interval: int = 1,
    launcher: str = "none",
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> Path:
    """Train, and return the path of best.pth. The arguments are the options of `train`.

    `minutes` or `steps` fits the config's whole schedule into that budget. A stock config
    without `data` keeps MMLab's own checkpoints, and the work dir is returned instead.
    """
    started = time.time()
    check_settings(None, diameter)
    for name, value in dict(minutes=minutes, steps=steps, interval=interval).items():
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"--{name} {value}: must be above 0")
    if minutes and steps:
        raise UserError("give --minutes or --steps, not both")

    from mmspore.engine.config import run_options
    from mmspore.engine.config.data_setup import set_data
    from mmspore.engine.config.files import read_config
    from mmspore.engine.runner.training_run import train_config

    cfg = read_config(config, cfg_options, work_dir, imports)
    set_data(
        cfg, data, germinated=germinated, diameter=diameter, group_by=group_by, samples=samples
    )
    run_options.refuse_for_stock_loops(
        cfg, minutes=minutes, steps=steps, show=show, show_dir=show_dir
    )
    run_options.set_start(cfg, seed, load_from, resume)
    run_options.set_amp(cfg, amp)
    if tensorboard:
        run_options.add_tensorboard(cfg)
    if auto_scale_lr:
        run_options.scale_learning_rate(cfg)
    if show or show_dir:
        run_options.add_pictures(cfg, show_dir, interval, wait_time if show else None)
    if steps or minutes:
        cfg.train_cfg.steps = steps
    return train_config(cfg, launcher, overwrite, validate, minutes and started + 60 * minutes)
