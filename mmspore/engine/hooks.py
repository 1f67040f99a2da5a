"""The hooks that go with `BudgetTrainLoop`."""

import math
import time
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook, LoggerHook, ParamSchedulerHook

from mmspore.errors import UserError
from mmspore.registry import HOOKS

from .runner import BEST, LAST, SporeRunner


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
            runner.best_score = score
            self._save(runner, BEST, metrics=metrics)
        self._next_save = 0

    @master_only
    def after_step(self, runner: SporeRunner) -> None:
        started = time.monotonic()
        if started >= self._next_save or runner.iter == runner.max_iters:
            if runner.val_loop is None:
                self._save(runner, BEST)
            self._save(runner, LAST, resumable=True)
            self._next_save = started + max(self.seconds, 50 * (time.monotonic() - started))

    def _save(self, runner: SporeRunner, name: str, **options: Any) -> None:
        if not all(weights.isfinite().all() for weights in runner.model.state_dict().values()):
            raise _diverged(runner)
        runner.save(name, **options)


def _diverged(runner: SporeRunner) -> UserError:
    return UserError(
        f"the loss or the weights became NaN at step {runner.iter + 1}; checkpoints saved in "
        f"{runner.work_dir} before that are intact.\nLower the learning rate "
        "(--cfg-options optim_wrapper.optimizer.lr=...), or train without --amp."
    )
