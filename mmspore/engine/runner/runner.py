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
from mmengine.dist import is_main_process
from mmengine.logging import MMLogger
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmspore.engine.checkpoint.files import Checkpoint, load_plain, local_file
from mmspore.engine.checkpoint.initial_weights import start_weights
from mmspore.engine.checkpoint.weights import load_fitting_layers, load_weights
from mmspore.engine.optimizers.wrappers import quicken
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import write_bytes
from mmspore.upstream.devices import half_precision, has_gpu

from .step_runner import accelerated, fixed_part

log = logging.getLogger(__name__)
BEST, LAST = "best.pth", "last.pth"
_STANDING = ("best_score", "best_step", "start_score")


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
        ours = logging.getLogger("mmspore")
        ours.handlers += files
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
                ours.removeHandler(handler)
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
        with self._accelerated():
            return super().train()

    def _accelerated(self) -> AbstractContextManager:
        """On request only. MMLab's own mixed precision needs a GPU."""
        if self.cfg.get("amp") and has_gpu():
            self.optim_wrapper = dict(self.optim_wrapper, type="AmpOptimWrapper")
        elif self.cfg.get("amp"):
            return accelerated(self.network, torch.bfloat16)
        return nullcontext()

    def dump_config(self) -> None:
        """Never over the file that was read, and not by a test: it is the record of training."""
        source = Path(self.cfg.filename or "config.py")
        path = Path(self.work_dir, source.name)
        if path.resolve() == source.resolve():
            path = path.with_stem(f"{path.stem}_as_trained")
        if self._train_loop is not None and is_main_process():
            self.cfg.dump(path)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        path = local_file(filename)
        content = load_plain(path)
        content.get("meta", {}).pop("config", None)  # Runner.resume would run it as Python
        self.call_hook("after_load_checkpoint", checkpoint=content)
        starts_a_run = self._train_loop is not None and not self._resume
        load = load_fitting_layers if starts_a_run else load_weights
        load(self.network, Checkpoint(path, content.get("state_dict", content), None))
        self._has_loaded = True
        return content


class SporeRunner(SafeRunner):
    """Runs a config that `apply_data` has prepared. Set the first four before training."""

    spec: ModelSpec
    start_from: Checkpoint | None = None
    training_images: tuple[str, ...] = ()
    # The config file's own `measuring`, by which a test tells an edit from an option of this run.
    measuring_in_file: dict | None = None
    best_score: float | None = None
    # Of the weights in best.pth, and of the starting weights if they were validated.
    best_step: int | None = None
    start_score: float | None = None

    def build_logger(self, log_level: int | str = "INFO", **options: Any) -> MMLogger:
        """The terminal gets MMEngine's warnings only, unless the level is DEBUG."""
        logger = super().build_logger(log_level, **options)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler) and handler.level == logging.INFO:
                handler.setLevel(logging.WARNING)
        return logger

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        """`base_batch_size` counts the images of one update, accumulated batches included."""
        if auto_scale_lr and auto_scale_lr.get("enable"):
            batch = auto_scale_lr["base_batch_size"] / optim_wrapper._accumulative_counts
            super().scale_lr(optim_wrapper, dict(auto_scale_lr, base_batch_size=batch))

    def _accelerated(self) -> AbstractContextManager:
        if not fixed_part(self.network):
            return super()._accelerated()
        cfg = self.cfg
        dtype = half_precision(cfg.get("amp"), cfg.get("cpu_amp", False))
        if dtype:
            log.info("The network trains in %s", str(dtype).removeprefix("torch."))
        self.optim_wrapper = quicken(self.optim_wrapper, scale_loss=dtype is torch.float16)
        cuda_graph = cfg.get("tuned_gpu", False) and has_gpu()
        return accelerated(self.network, dtype, cuda_graph, cfg.get("compile") or False)

    def _maybe_compile(self, target: str) -> None:
        """A whole step would compile anew for each number of objects."""
        if not fixed_part(self.network):
            super()._maybe_compile(target)

    def load_or_resume(self) -> None:
        checkpoint = self.start_from
        if self._train_loop is None:
            assert checkpoint is not None
            load_weights(self.network, checkpoint)
            return
        if checkpoint is None or not self._resume:
            self.train_loop.validates_start &= start_weights(
                self.network, self.cfg.model, self.spec.classes, checkpoint, self._samples()
            )
            # EMAHook made its copy of the model before the weights were in it.
            self.call_hook("after_load_checkpoint", checkpoint=dict(state_dict=self._weights()))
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
        for name in _STANDING:
            setattr(self, name, checkpoint.resume.get(name))
        log.info("Resumed at step %d of %d", self.iter, self.max_iters)

    def save(self, name: str, metrics: dict | None = None, resumable: bool = False) -> None:
        content = dict(state_dict=self._weights())
        self.call_hook("before_save_checkpoint", checkpoint=content)
        weights = {key: value.cpu() for key, value in content.pop("state_dict").items()}
        spec, images, start = self.spec, self.training_images, self.start_from
        if not self.iter and start and start.spec:  # These weights have seen none of our images.
            spec = replace(spec, trained_on=start.spec.trained_on, simulated=start.spec.simulated)
            images = start.training_images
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
                **{name: getattr(self, name) for name in _STANDING},
            )
        path, config = Path(self.work_dir, name), self.cfg.to_dict()
        config["measuring_in_file"] = self.measuring_in_file
        Checkpoint(path, weights, spec, spec.classes, config, images, resume).save()
        if resumable:
            write_bytes(Path(self.work_dir, "last_checkpoint"), str(path).encode())

    def _weights(self) -> dict[str, torch.Tensor]:
        return dict(self.network.state_dict())

    def _samples(self) -> Iterator[Any]:
        """Training batches. Going through the loader itself would start its workers."""
        loader = self.train_dataloader
        for batch in loader.batch_sampler:
            yield loader.collate_fn([loader.dataset[index] for index in batch])

    def _schedulers(self) -> list:
        return self.param_schedulers or []
