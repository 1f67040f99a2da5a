"""The hooks that go with `BudgetTrainLoop`."""

import logging
import math
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from mmengine.dist import is_main_process, master_only
from mmengine.hooks import Hook, LoggerHook, ParamSchedulerHook
from tqdm import tqdm

from mmspore.engine.runner.runner import BEST, LAST, SporeRunner
from mmspore.errors import UserError
from mmspore.io.images import read_image, write_image
from mmspore.registry import HOOKS

log = logging.getLogger(__name__)


@HOOKS.register_module()
class ScheduleHook(ParamSchedulerHook):
    """Steps each per-iteration scheduler as far as the loop's position has moved."""

    def after_train_iter(self, runner: SporeRunner, *args: Any, **kwargs: Any) -> None:
        loop = runner.train_loop
        for _ in range(int(loop.position) - int(loop.last_position)):
            super().after_train_iter(runner, *args, **kwargs)


@HOOKS.register_module()
class ProgressHook(LoggerHook):
    """MMEngine's log, a progress bar in a terminal, and a line for each validation.

    It also logs after the first step and every `seconds`: on a CPU, `interval` steps take long.
    """

    def __init__(self, seconds: float = 20, **options: Any) -> None:
        super().__init__(**dict(log_metric_by_epoch=False) | options)
        self.seconds, self._logged_at = seconds, -math.inf
        self._bar = tqdm(disable=True)

    def every_n_inner_iters(self, batch_idx: int, n: int) -> bool:
        due = (batch_idx + 1) % n == 0 or time.monotonic() - self._logged_at > self.seconds
        if due:
            self._logged_at = time.monotonic()
        return due

    @master_only
    def before_train(self, runner: SporeRunner) -> None:
        self._bar = tqdm(
            desc="Training", initial=runner.iter, unit="step", leave=False, disable=None
        )

    def after_train_iter(self, runner: SporeRunner, *args: Any, **kwargs: Any) -> None:
        super().after_train_iter(runner, *args, **kwargs)
        if not self._bar.disable:
            # A time budget gives its number of steps only after the first.
            self._bar.total = runner.max_iters if runner.iter else None
            loss = runner.message_hub.get_scalar("train/loss").mean(50)
            self._bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
            self._bar.update()

    def after_val_epoch(self, runner: SporeRunner, metrics: dict[str, float]) -> None:
        super().after_val_epoch(runner, metrics)
        self._bar.clear()
        when = f"Step {runner.iter} of {runner.max_iters}" if runner.iter else "Starting weights"
        if is_main_process():
            log.info(
                "%s: %s", when, ", ".join(f"{k} {v:.3f}" for k, v in islice(metrics.items(), 2))
            )

    def after_train(self, runner: SporeRunner) -> None:
        self._bar.close()


@HOOKS.register_module()
class CheckpointHook(Hook):
    """Keeps best.pth by validation, and last.pth for resuming. Stops a run that has diverged.

    The best has the highest mean of the metrics in `best_by`. last.pth is written before each
    validation and every `seconds`, or more rarely where saving would take over 2% of the time.
    """

    priority = "VERY_LOW"

    def __init__(self, best_by: tuple[str, ...] = ("AP50", "AP50_95"), seconds: float = 15) -> None:
        self.best_by, self.seconds = best_by, seconds
        self._next_save = time.monotonic() + seconds

    def after_train_iter(self, runner: SporeRunner, outputs: dict, **kwargs: Any) -> None:
        if not outputs["loss"].isfinite():
            raise _diverged(runner)

    @master_only
    def before_val(self, runner: SporeRunner) -> None:
        self._save(runner, LAST, resumable=True)

    @master_only
    def after_val_epoch(self, runner: SporeRunner, metrics: dict[str, float]) -> None:
        score = fmean(metrics[name] for name in self.best_by)
        if not runner.iter:
            runner.start_score = score
        if runner.best_score is None or score >= runner.best_score:
            self._save(runner, BEST, metrics=metrics)
            runner.best_score, runner.best_step = score, runner.iter
        self._next_save = 0

    @master_only
    def after_update(self, runner: SporeRunner) -> None:
        started = time.monotonic()
        if started >= self._next_save or runner.iter == runner.max_iters:
            # First, since a best.pth on its own is taken for a finished run.
            self._save(runner, LAST, resumable=True)
            if runner.val_loop is None:
                self._save(runner, BEST)
            self._next_save = started + max(self.seconds, 50 * (time.monotonic() - started))

    def _save(self, runner: SporeRunner, name: str, **options: Any) -> None:
        finite = [weights.isfinite().all() for weights in runner.model.state_dict().values()]
        if not torch.stack(finite).all():
            raise _diverged(runner)
        runner.save(name, **options)


@HOOKS.register_module()
class PictureHook(Hook):
    """Draws predictions over labels for one validation image in `interval`.

    The pictures replace those of the last validation in `folder`. With `wait_time`, a window also
    shows each for that many seconds.
    """

    def __init__(
        self, folder: str | None = None, interval: int = 1, wait_time: float | None = None
    ) -> None:
        self.folder, self.interval, self.wait_time = folder, interval, wait_time

    def after_val_iter(self, runner: SporeRunner, batch_idx: int, outputs: list, **_: Any) -> None:
        from mmspore.visualization.score_plots import draw_against_labels

        least = runner.spec.score_threshold if runner.spec.task != "keypoints" else 0
        for labelled, found in outputs if batch_idx % self.interval == 0 else ():
            predicted = replace(labelled, objects=found[found.scores >= least])
            picture = draw_against_labels(read_image(labelled.image), labelled, predicted)
            if self.folder:
                write_image(Path(self.folder, f"{labelled.name}.jpg"), picture)
            if self.wait_time is not None:
                runner.visualizer.show(picture, labelled.name, self.wait_time)


def _diverged(runner: SporeRunner) -> UserError:
    return UserError(
        f"the loss or the weights became NaN at step {runner.iter + 1}; checkpoints saved in "
        f"{runner.work_dir} before that are intact.\nLower the learning rate "
        "(--cfg-options optim_wrapper.optimizer.lr=...), or on a GPU add --no-amp."
    )
