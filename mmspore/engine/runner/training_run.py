"""A training run, from a config to best.pth."""

import logging
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import torch
from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmspore.engine.checkpoint.files import Checkpoint, read_checkpoint
from mmspore.engine.config.data_setup import (
    apply_data,
    describe_model,
    image_digests,
    open_training_data,
)
from mmspore.engine.config.tree import widths_of, with_widths, without_pretraining
from mmspore.errors import UserError
from mmspore.io.files import PARTIAL
from mmspore.records import class_key

from .runner import BEST, LAST, SafeRunner, SporeRunner

log = logging.getLogger(__name__)


def set_amp(cfg: Config, amp: bool | None) -> None:
    if amp is not None:
        cfg.amp = amp
    if cfg.get("amp") and not torch.cuda.is_available():
        raise UserError("--amp needs a CUDA GPU, and none was found")


def add_tensorboard(cfg: Config) -> None:
    if not find_spec("tensorboard"):
        raise UserError("--tensorboard needs it installed: pip install tensorboard")
    visualizer = cfg.setdefault("visualizer", dict(type="Visualizer"))
    backends = visualizer.get("vis_backends") or [dict(type="LocalVisBackend")]
    if (backend := dict(type="TensorboardVisBackend")) not in backends:
        cfg.visualizer.vis_backends = [*backends, backend]


def guard_work_dir(cfg: Config, overwrite: bool) -> None:
    unfinished = set(Path(cfg.work_dir).glob(f"{PARTIAL}*.pth"))  # what a kill left
    earlier = sorted(set(Path(cfg.work_dir).glob("*.pth")) - unfinished)
    if earlier and not cfg.get("resume") and not overwrite:
        raise UserError(
            f"{cfg.work_dir} already holds a run ({earlier[0].name}).\n"
            "Choose another --work-dir, go on with --resume, or replace it with --overwrite."
        )
    for path in unfinished:
        path.unlink(missing_ok=True)
    barrier()


def train_stock(cfg: Config, validate: bool) -> None:
    """A config with MMLab's own datasets, loops and hooks."""
    if not validate:
        cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    with SafeRunner.open(cfg) as runner:
        runner.train()


def train_on_fields(cfg: Config, validate: bool, deadline: float | None) -> None:
    start = _starting_point(cfg)
    reading_began = time.time()
    source = open_training_data(cfg)
    if deadline is not None:
        # Drawing a simulated set happens once, and may take longer than a short run.
        drawing = 0 if cfg.data.get("path") else time.time() - reading_began
        cfg.train_cfg.deadline = deadline + drawing

    classes = source.classes
    if start and start.classes and {*map(class_key, classes)} <= {*map(class_key, start.classes)}:
        classes = start.classes
    if start and start.spec and not cfg.measuring.get("body_size"):
        cfg.measuring.body_size = start.spec.body_size
    spec = describe_model(cfg, source, classes, "train")
    if start and start.spec and cfg.resume:
        spec = start.spec
    elif start and start.spec:
        origin = f"{spec.trained_on}, starting from weights trained on {start.spec.trained_on}"
        spec = replace(spec, trained_on=origin)
        if spec.germinated is None and classes == start.classes:
            spec = replace(spec, germinated=start.spec.germinated)
    apply_data(cfg, source, spec, train="train", val="val" if validate else None)
    cfg.train_dataloader.setdefault("pin_memory", torch.cuda.is_available())
    if start:
        # Channels that the checkpoint has lost do not come back.
        wanted, stored = widths_of(cfg.model), start.widths(cfg.model)
        widths = wanted | {name: min(kept, wanted.get(name, kept)) for name, kept in stored.items()}
        cfg.model = with_widths(without_pretraining(cfg.model), widths)

    with SporeRunner.open(cfg) as runner:
        runner.spec, runner.start_from = spec, start
        seen = {*image_digests(source.splits["train"]), *(start.training_images if start else ())}
        runner.training_images = tuple(sorted(seen))
        if not cfg.resume and is_main_process():
            Path(cfg.work_dir, LAST).unlink(missing_ok=True)  # it would resume the replaced run
        log.info("Training on %s", spec.trained_on)
        runner.train()


def _starting_point(cfg: Config) -> Checkpoint | None:
    """What `resume` (True or a file) or else `load_from` names. Leaves `cfg.resume` a bool."""
    resume, cfg.resume = cfg.get("resume"), False
    last = Path(cfg.work_dir, LAST)
    if resume is True and not last.exists():
        if Path(cfg.work_dir, BEST).exists():
            raise UserError(
                f"{cfg.work_dir} has {BEST} but no {LAST}; start again with --overwrite"
            )
        log.info("%s holds nothing to resume, so the run starts from its beginning", cfg.work_dir)
    elif resume:
        checkpoint = read_checkpoint(last if resume is True else resume)
        if checkpoint.resume is None:
            raise UserError(f"{checkpoint.path} has no optimiser state; resume from {LAST}")
        trained_on = checkpoint.config["data"]
        if cfg.data.get("path") not in (None, trained_on.get("path")):
            log.warning("This run began on %s", trained_on.get("path") or "simulated images")
        elif trained_on.get("path"):
            cfg.data = trained_on  # a forgotten --data must not turn the run to simulated images
        cfg.resume, cfg.randomness = True, checkpoint.config["randomness"]
        return checkpoint
    return read_checkpoint(cfg.load_from) if cfg.get("load_from") else None
