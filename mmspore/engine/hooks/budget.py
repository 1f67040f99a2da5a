"""The hooks that go with `BudgetTrainLoop`."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.hooks import Hook, LoggerHook, ParamSchedulerHook

from mmspore.engine.runner.runner import BEST, LAST, SporeRunner
from mmspore.errors import UserError
from mmspore.io.images import read_image, write_image
from mmspore.registry import HOOKS


@HOOKS.register_module()
class ScheduleHook(ParamSchedulerHook):
    """Steps each per-iteration scheduler as far as the loop's position has moved."""

    def after_train_iter(self, runner: SporeRunner, *args: Any, **kwargs: Any) -> None:
        loop = runner.train_loop
        for _ in range(int(loop.position) - int(loop.last_position)):
            super().after_train_iter(runner, *args, **kwargs)


@HOOKS.register_module()
class ProgressHook(LoggerHook):
    """Also logs after the first step and every `seconds`: on a CPU, `interval` steps take long."""

    def __init__(self, seconds: float = 20, **options: Any) -> None:
        super().__init__(**dict(log_metric_by_epoch=False) | options)
        self.seconds, self._logged_at = seconds, -math.inf

    def every_n_inner_iters(self, batch_idx: int, n: int) -> bool:
        due = (batch_idx + 1) % n == 0 or time.monotonic() - self._logged_at > self.seconds
        if due:
            self._logged_at = time.monotonic()
        return due


@HOOKS.register_module()
class CheckpointHook(Hook):
    """Keeps best.pth by validation, and last.pth for resuming. Stops a run that has diverged.

    The best has the highest mean of the metrics in `best_by`. last.pth is written every
    `seconds`, or more rarely where saving would take over 2% of the time.
    """

    priority = "VERY_LOW"

    def __init__(self, best_by: tuple[str, ...] = ("AP50", "AP50_95"), seconds: float = 15) -> None:
        self.best_by, self.seconds = best_by, seconds
        self._next_save = time.monotonic() + seconds

    def after_train_iter(self, runner: SporeRunner, outputs: dict, **kwargs: Any) -> None:
        if not outputs["loss"].isfinite():
            raise _diverged(runner)

    @master_only
    def after_val_epoch(self, runner: SporeRunner, metrics: dict[str, float]) -> None:
        score = sum(metrics[name] for name in self.best_by) / len(self.best_by)
        if runner.best_score is None or score >= runner.best_score:
            self._save_best(runner, metrics)
            runner.best_score = score
        self._next_save = 0

    @master_only
    def after_update(self, runner: SporeRunner) -> None:
        started = time.monotonic()
        if started >= self._next_save or runner.iter == runner.max_iters:
            if runner.val_loop is None:
                self._save_best(runner)
            self._save(runner, LAST, resumable=True)
            self._next_save = started + max(self.seconds, 50 * (time.monotonic() - started))

    def _save_best(self, runner: SporeRunner, metrics: dict[str, float] | None = None) -> None:
        # A best.pth on its own is taken for a finished run, which --resume will not replace.
        if not Path(runner.work_dir, LAST).exists():
            self._save(runner, LAST, resumable=True)
        self._save(runner, BEST, metrics=metrics)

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
