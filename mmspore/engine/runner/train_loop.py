"""One training loop for every config, whose schedule shrinks or grows to fit a budget."""

import math
import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import torch
from mmengine.dist import broadcast_object_list, get_rank
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner
from torch import nn

from mmspore.errors import UserError
from mmspore.registry import LOOPS

from .step_runner import Readings

# Under a budget, validate at most this often, and for at most this share of the time.
MOST_VALIDATIONS = 4
VALIDATION_SHARE = 0.05
# Fewer steps than this leave a new network useless, and a trained one as it was or worse.
LEAST_STEPS = 50
SAVED_STATE = ("_iter", "_max_iters", "_epoch", "position", "validations", "validated")


class BudgetTooSmall(UserError):
    """The time left no room to learn."""


@LOOPS.register_module()
class BudgetTrainLoop(IterBasedTrainLoop):
    """Runs the config's schedule, stated in `max_iters` or `max_epochs`, in some number of steps.

    Schedulers and epoch hooks follow `position`, the place in the schedule as the config states
    it. With `steps`, or a `deadline` in Unix time, each step moves it by more or less than one.
    `val_interval` is in the schedule's own unit. Without a budget, `epoch_images` stretches each
    epoch to the samples of that many images, however many the training set has.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        max_iters: int | None = None,
        max_epochs: int | None = None,
        val_interval: int | None = None,
        steps: int | None = None,
        epoch_images: int | None = None,
    ) -> None:
        # The parent would start the loader's workers now, before a resumed run knows its place.
        BaseLoop.__init__(self, runner, dataloader)
        runner.visualizer.dataset_meta = self.dataloader.dataset.metainfo
        self._iter, self._epoch, self.stop_training = 0, 0, False
        length = max_epochs or max_iters
        if not length:
            raise ValueError("train_cfg needs max_iters or max_epochs")
        self._max_epochs = max_epochs or 1
        self.epoch_length = len(self.dataloader) if max_epochs else length
        # The Runner builds schedulers against this; `run` then puts the real count in its place.
        self._max_iters = self.scheduled = self._max_epochs * self.epoch_length
        self._whole = self.scheduled
        if epoch_images and max_epochs:
            loader = self.dataloader
            samples = len(loader.sampler) * epoch_images / len(loader.dataset.fields)
            self._whole = max_epochs * math.ceil(samples / loader.batch_size)
        self.steps = steps
        self.deadline: float | None = None
        # Whether the starting weights are validated too, and so compete for best.pth.
        self.validates_start = False
        self.position = self.last_position = 0.0
        self.validations = math.ceil(length / val_interval) if val_interval else 10
        self.validated = 0
        self._step_seconds: deque[float] = deque(maxlen=100)
        self._validation_seconds = 0.0
        self._fetch = Readings().fetch if runner.cfg.get("tuned_gpu") else dict

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SAVED_STATE}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A resumed run keeps the number of steps that it had settled on."""
        for name in SAVED_STATE:
            setattr(self, name, state[name])
        self._whole, self.steps, self.deadline = self._max_iters, None, None

    def run(self) -> nn.Module:
        runner = self.runner
        self._plan_validations()
        self._set_steps(self.steps or (10**9 if self.deadline else self._whole))
        batches = self._batches()
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        if self._iter:
            self._after_step(updated=True)  # the run may have been killed in the midst of this
        elif self.validates_start and self.validations:
            runner.val_loop.run()
        while self._iter < self._max_iters and not self.stop_training:
            self._step(batches)
            self._after_step(runner.optim_wrapper.should_update())
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    def run_iter(self, data_batch: Any) -> None:
        runner, wrapper = self.runner, self.runner.optim_wrapper
        place = dict(batch_idx=self._iter, data_batch=data_batch)
        runner.call_hook("before_train_iter", **place)
        outputs = runner.model.train_step(data_batch, optim_wrapper=wrapper)
        outputs = self._fetch(outputs | getattr(wrapper, "readings", {}))
        runner.call_hook("after_train_iter", outputs=outputs, **place)
        self._iter += 1

    def _batches(self) -> Iterator:
        """One endless pass, so that workers start once and last as long as the run."""
        loader = self.dataloader
        loader.sampler.start = self._iter * loader.batch_size
        if loader.num_workers:
            loader.dataset.share_caches(loader.multiprocessing_context or multiprocessing)
        return iter(loader)

    def _after_step(self, updated: bool) -> None:
        """A checkpoint holds no gradients, so none is made while they accumulate."""
        settled = self._iter >= min(10, self._max_iters)
        if self.deadline and settled and self._max_iters < min(LEAST_STEPS, self.scheduled):
            raise BudgetTooSmall(
                f"--minutes left time for {self._max_iters} of the {LEAST_STEPS} steps that a "
                "model needs at least, so none was kept.\nGive it more minutes, or close other "
                "programs."
            )
        if updated:
            self._validate_if_due()
        if self.deadline and self._iter < self._max_iters:
            self._fit_to_deadline(self.deadline)
        if updated:
            self.runner.call_hook("after_update")

    def _step(self, batches: Iterator) -> None:
        started = time.monotonic()
        # Seeded by step, so that a resumed run augments as the unbroken one would have.
        torch.manual_seed(hash((self.runner.seed, get_rank(), self._iter)))
        self.last_position = self.position
        self.position += (self.scheduled - self.position) / (self._max_iters - self._iter)
        self.runner.model.train()
        self.run_iter(next(batches))
        while self._epoch < min(self.position // self.epoch_length, self._max_epochs - 1):
            self.runner.call_hook("after_train_epoch")
            self._epoch += 1
            self.runner.call_hook("before_train_epoch")
        if self._iter == 2:
            self._step_seconds.clear()  # the first step is slow: nothing is cached or allocated
        self._step_seconds.append(time.monotonic() - started)

    def _plan_validations(self) -> None:
        if self.runner.val_loop is None:
            self.validations = 0
        elif self.steps:
            self.validations = min(self.validations, MOST_VALIDATIONS, 1 + self.steps // 100)
        elif self.deadline:
            self._validation_seconds = self.runner.val_loop.estimate_seconds()
            affordable = VALIDATION_SHARE * (self.deadline - time.time()) / self._validation_seconds
            self.validations = _from_rank_0(max(1, min(int(affordable), MOST_VALIDATIONS)))
        else:
            self.validations = max(self.validations, 1)  # it may have begun with --no-validate

    def _validate_if_due(self) -> None:
        due = int(self.validations * self.position / self.scheduled + 1e-9)
        if due > self.validated:
            started = time.monotonic()
            self.runner.val_loop.run()
            self.validated = due
            self._validation_seconds = time.monotonic() - started

    def _fit_to_deadline(self, deadline: float) -> None:
        """Correct the step count now and then, since a laptop's speed does not stay put."""
        if self._iter < 20 or self._iter % 10 == 0:
            reserved = (self.validations - self.validated) * self._validation_seconds + 1
            steps_left = (deadline - time.time() - reserved) / fmean(self._step_seconds)
            self._set_steps(self._iter + _from_rank_0(max(1, int(steps_left))))

    def _set_steps(self, steps: int) -> None:
        self._max_iters = steps
        self.runner.message_hub.update_info("max_iters", steps)
        self.runner.optim_wrapper.initialize_count_status(self.runner.model, self._iter, steps)


def _from_rank_0(value: int) -> int:
    values = [value]
    broadcast_object_list(values)
    return values[0]
