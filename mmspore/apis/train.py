"""Training the model of a config."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.pipeline.model_choice import check_settings

log = logging.getLogger(__name__)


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

    from mmspore.engine.config.data_setup import set_data
    from mmspore.engine.config.files import read_config
    from mmspore.engine.runner import training_run
    from mmspore.engine.runner.runner import BEST
    from mmspore.upstream.launching import start_ranks

    cfg = read_config(config, cfg_options, work_dir, imports)
    set_data(
        cfg, data, germinated=germinated, diameter=diameter, group_by=group_by, samples=samples
    )
    cfg.randomness = (
        dict(seed=0) | cfg.get("randomness", {}) | ({} if seed is None else dict(seed=seed))
    )
    if load_from:
        cfg.load_from = str(load_from)
    if resume:
        cfg.resume = resume is True or str(resume)
    training_run.set_amp(cfg, amp)
    if tensorboard:
        training_run.add_tensorboard(cfg)
    if auto_scale_lr:
        if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
            cfg.auto_scale_lr = dict(base_batch_size=cfg.train_dataloader.batch_size)
        cfg.auto_scale_lr.enable = True
    start_ranks(cfg, launcher)
    training_run.guard_work_dir(cfg, overwrite)

    if "measuring" not in cfg:
        if minutes or steps or show or show_dir:
            raise UserError(f"{config} keeps its stock loops; budgets and pictures need --data")
        if isinstance(cfg.get("resume"), str):
            cfg.load_from, cfg.resume = cfg.resume, True
        training_run.train_stock(cfg, validate)
        return Path(cfg.work_dir)
    if steps:
        cfg.train_cfg.steps = steps
    if show or show_dir:
        cfg.default_hooks.visualization = dict(
            type="mmspore.PictureHook",
            folder=show_dir and str(show_dir),
            interval=interval,
            wait_time=wait_time if show else None,
        )
    training_run.train_on_fields(cfg, validate, minutes and started + 60 * minutes)
    best = Path(cfg.work_dir, BEST)
    log.info("The best checkpoint is %s", best)
    return best
