"""mmengine's Runner, with checkpoints that hold plain data only."""

import logging
import multiprocessing
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from urllib.error import URLError

import torch
from mmengine import Config
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmspore.engine.checkpoint.files import Checkpoint, load_plain
from mmspore.engine.checkpoint.initial_weights import start_weights
from mmspore.engine.checkpoint.weights import load_weights
from mmspore.engine.optimizers.wrappers import quicken
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import write_bytes

from .allocator import memory_reused
from .step_runner import accelerated, fixed_part, half_precision

BEST, LAST = "best.pth", "last.pth"


class SafeRunner(Runner):
    """Runs a stock config as mmengine would, but never code from a checkpoint."""

    # Its config, until `train` builds it.
    optim_wrapper: Any

    @classmethod
    @contextmanager
    def open(cls, cfg: Config) -> Iterator[Self]:
        """A runner whose log file also gets this package's messages."""
        # Runners that share a name share their scope, logger and visualizer.
        cfg.experiment_name = f"{Path(cfg.work_dir).name}_{uuid.uuid4().hex[:6]}"
        try:
            runner = cls.from_cfg(cfg)
        except (KeyError, TypeError) as error:  # an unknown component, or an unknown argument
            raise UserError(f"{cfg.filename}: {str(error.args[0]).split('. ')[0]}") from error
        files = [h for h in runner.logger.handlers if isinstance(h, logging.FileHandler)]
        log = logging.getLogger("mmspore")
        log.handlers += files
        for handler in files:
            assert handler.stream is not None
            handler.stream.reconfigure(encoding="utf-8", errors="backslashreplace")
            # On a full disk, each lost line would print a traceback. The next save says it once.
            handler.handleError = lambda record: None  # type: ignore[method-assign]
        try:
            yield runner
        except FileNotFoundError as error:
            raise UserError(f"{cfg.filename}: {error}. Labels are named with --data.") from error
        except URLError as error:
            raise UserError(
                f"{cfg.filename}: pretrained weights failed to download ({error.reason}).\n"
                "Start from a file (--load-from), or at random (model.backbone.init_cfg=None)."
            ) from error
        finally:
            for handler in files:
                log.removeHandler(handler)
                # MMEngine goes on writing to the newest logger, as when it initialises a model.
                runner.logger.removeHandler(handler)
                with suppress(OSError):
                    handler.close()

    @property
    def network(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def setup_env(self, env_cfg: dict) -> None:
        """mmengine and its stock configs would make the whole process fork, even on macOS."""
        settings = dict(env_cfg.get("mp_cfg", {}))
        if settings.get("mp_start_method", "fork") == "fork":
            settings["mp_start_method"] = multiprocessing.get_start_method()
        super().setup_env(dict(env_cfg, mp_cfg=settings))

    def train(self) -> nn.Module:
        with memory_reused(), self._accelerated():
            return super().train()

    def _accelerated(self) -> AbstractContextManager:
        """MMLab's own mixed precision, on request."""
        if self.cfg.get("amp"):
            self.optim_wrapper = dict(self.optim_wrapper, type="AmpOptimWrapper")
        return nullcontext()

    def dump_config(self) -> None:
        """Not over the user's own file, should the work dir hold it."""
        source = Path(self.cfg.filename or "")
        if source.resolve() != Path(self.work_dir, source.name).resolve():
            super().dump_config()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        content = load_plain(Path(filename))
        content.get("meta", {}).pop("config", None)  # Runner.resume would run it as Python
        self.call_hook("after_load_checkpoint", checkpoint=content)
        load_weights(
            self.network, Checkpoint(Path(filename), content.get("state_dict", content), None)
        )
        self._has_loaded = True
        return content


class SporeRunner(SafeRunner):
    """Runs a config that `apply_data` has prepared. Set the first three before training."""

    spec: ModelSpec
    start_from: Checkpoint | None = None
    training_images: tuple[str, ...] = ()
    best_score: float | None = None

    def _accelerated(self) -> AbstractContextManager:
        if not fixed_part(self.network):
            return super()._accelerated()
        cfg = self.cfg
        dtype = half_precision(cfg.get("amp"), cfg.get("cpu_amp", False))
        self.optim_wrapper = quicken(self.optim_wrapper, scale_loss=dtype is torch.float16)
        cuda_graph = cfg.get("cuda_graph", True) and torch.cuda.is_available()
        return accelerated(self.network, dtype, cuda_graph, cfg.get("compile") or False)

    def _maybe_compile(self, target: str) -> None:
        """A whole step would compile anew for each number of objects."""
        if not fixed_part(self.network):
            super()._maybe_compile(target)

    def load_or_resume(self) -> None:
        checkpoint = self.start_from
        if checkpoint is None or not self._resume:
            start_weights(
                self.network, self.cfg.model, self.spec.classes, checkpoint, self._samples()
            )
            return
        assert checkpoint.resume is not None
        # EMAHook swaps the averaged weights, which were saved as the model's, back out.
        content = checkpoint.resume["hooks"] | dict(state_dict=checkpoint.weights)
        self.call_hook("after_load_checkpoint", checkpoint=content)
        load_weights(self.network, checkpoint)
        self.optim_wrapper.load_state_dict(checkpoint.resume["optimizer"])
        for scheduler, state in zip(
            self._schedulers(), checkpoint.resume["schedulers"], strict=True
        ):
            scheduler.load_state_dict(state)
        self.train_loop.load_state_dict(checkpoint.resume["loop"])
        self.best_score = checkpoint.resume["best_score"]
        self.logger.info(
            f"Resumed at step {self.iter} of {self.max_iters}; best score {self.best_score}"
        )

    def save(self, name: str, metrics: dict | None = None, resumable: bool = False) -> None:
        content = dict(state_dict=dict(self.network.state_dict()))
        self.call_hook("before_save_checkpoint", checkpoint=content)
        weights = {key: value.cpu() for key, value in content.pop("state_dict").items()}
        spec = self.spec
        if metrics:
            figures = {
                k: round(float(v), 4) for k, v in metrics.items() if torch.tensor(v).isfinite()
            }
            threshold = figures.pop("score_threshold", spec.score_threshold)
            spec = replace(spec, metrics=figures, score_threshold=threshold)
        resume = None
        if resumable:
            resume = dict(
                hooks=content,
                optimizer=self.optim_wrapper.state_dict(),
                schedulers=[scheduler.state_dict() for scheduler in self._schedulers()],
                loop=self.train_loop.state_dict(),
                best_score=self.best_score and float(self.best_score),
            )
        path, config = Path(self.work_dir, name), self.cfg.to_dict()
        Checkpoint(path, weights, spec, spec.classes, config, self.training_images, resume).save()
        if resumable:
            write_bytes(Path(self.work_dir, "last_checkpoint"), str(path).encode())

    def _samples(self) -> Iterator[Any]:
        """Training batches. Going through the loader itself would start its workers."""
        loader = self.train_dataloader
        for batch in loader.batch_sampler:
            yield loader.collate_fn([loader.dataset[index] for index in batch])

    def _schedulers(self) -> list:
        return self.param_schedulers or []
