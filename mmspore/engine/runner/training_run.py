"""A training run, from a config to best.pth."""

import json
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmspore.datasets.training_data import TrainingData
from mmspore.engine.checkpoint.files import Checkpoint, plain, read_checkpoint
from mmspore.engine.config.data_setup import (
    apply_data,
    describe_model,
    image_digests,
    open_training_data,
    seen_by,
)
from mmspore.engine.config.stock import task_of
from mmspore.engine.config.stock_inference import add_inference_settings
from mmspore.engine.config.tree import widths_of, with_widths, without_pretraining
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import PARTIAL
from mmspore.records import class_key, in_classes
from mmspore.records.classes import kind_of
from mmspore.upstream.devices import has_gpu
from mmspore.upstream.launching import start_ranks

from .runner import BEST, LAST, SafeRunner, SporeRunner
from .train_loop import BudgetTooSmall

log = logging.getLogger(__name__)


def train_config(
    cfg: Config, launcher: str, overwrite: bool, validate: bool, deadline: float | None
) -> Path:
    """The path of best.pth, or the work dir of a stock run. `deadline` is in Unix time."""
    start_ranks(cfg, launcher)
    _guard_work_dir(cfg, overwrite)
    if "measuring" in cfg:
        return _train_on_fields(cfg, validate, deadline)
    if isinstance(cfg.get("resume"), str):
        cfg.load_from, cfg.resume = cfg.resume, True
    if not validate:
        cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    with SafeRunner.open(cfg) as runner:
        runner.train()
    return Path(cfg.work_dir)


def _guard_work_dir(cfg: Config, overwrite: bool) -> None:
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


def fit_for_training(
    cfg: Config, source: TrainingData, start: Checkpoint | None, validate: bool = True
) -> ModelSpec:
    """Make `cfg` the config that trains on `source`, and describe the model that it will give."""
    if source.why_not_split:
        raise UserError(source.why_not_split)
    classes = source.classes
    if start and start.classes and {*map(class_key, classes)} <= {*map(class_key, start.classes)}:
        classes = start.classes
    if start and start.spec and not cfg.measuring.get("body_size"):
        cfg.measuring.body_size = start.spec.body_size
    spec = describe_model(cfg, source, classes, "train")
    if start and start.spec and cfg.get("resume"):
        spec = start.spec
    elif start and start.spec:
        origin = f"{spec.trained_on}, starting from weights trained on {start.spec.trained_on}"
        spec = replace(spec, trained_on=origin)
        if spec.germinated is None and classes == start.classes:
            spec = replace(spec, germinated=start.spec.germinated)
    apply_data(cfg, source, spec, train="train", val="val" if validate else None)
    add_inference_settings(cfg, spec)
    cfg.train_dataloader.setdefault("pin_memory", has_gpu())
    if start:
        # Channels that the checkpoint has lost do not come back.
        wanted, stored = widths_of(cfg.model), start.widths(cfg.model)
        widths = wanted | {name: min(kept, wanted.get(name, kept)) for name, kept in stored.items()}
        cfg.model = with_widths(without_pretraining(cfg.model), widths)
    return spec


def _train_on_fields(cfg: Config, validate: bool, deadline: float | None) -> Path:
    start = _starting_point(cfg)
    reading_began = time.time()
    source = open_training_data(cfg)
    if deadline and not cfg.data.get("path"):
        # Drawing a simulated set happens once, and may take longer than a short run.
        deadline += time.time() - reading_began
    spec = fit_for_training(cfg, source, start, validate)
    if start and cfg.resume:
        _require_same_recipe(cfg, start)
    _require_both_calls(source, spec)
    is_fair = start is not None and validate and _validate_on_unseen(cfg, source, start)

    with SporeRunner.open(cfg) as runner:
        runner.spec, runner.start_from = spec, start
        seen = {*image_digests(source.splits["train"]), *(start.training_images if start else ())}
        runner.training_images = tuple(sorted(seen))
        runner.measuring_in_file = Config.fromfile(cfg.filename).get("measuring")
        runner.train_loop.deadline, runner.train_loop.validates_start = deadline, is_fair
        if not cfg.resume and is_main_process():
            Path(cfg.work_dir, LAST).unlink(missing_ok=True)  # it would resume the replaced run
        if not start and (theirs := cfg.get("paper_pretraining")):
            scratch = cfg.model == without_pretraining(cfg.model)
            ours = "from scratch" if scratch else "with only its backbone pretrained, on ImageNet"
            log.warning("The paper starts from %s weights. This run starts %s.", theirs, ours)
        log.info("Training on %s. The log is in %s", spec.trained_on, runner.log_dir)
        try:
            runner.train()
        except BudgetTooSmall:
            for name in (LAST, "last_checkpoint", *[BEST] * (runner.best_step is not None)):
                Path(cfg.work_dir, name).unlink(missing_ok=True)
            raise
        if deadline:
            runner.cfg.train_cfg.steps = runner.max_iters
            runner.dump_config()
        if is_main_process():
            log.info("%s holds %s.", Path(cfg.work_dir, BEST), _winner(runner))
    return Path(cfg.work_dir, BEST)


def _winner(runner: SporeRunner) -> str:
    step, score, start = runner.best_step, runner.best_score, runner.start_score
    if step is None:
        return "the best weights" if runner.val_loop else "the last weights, not validated"
    if step == 0:
        return f"the starting weights: training did not beat their score of {start:.3f}"
    beaten = "" if start is None else f", against {start:.3f} for the starting weights"
    return f"the weights of step {step}, which score {score:.3f}{beaten}"


def _require_same_recipe(cfg: Config, stopped: Checkpoint) -> None:
    """A forgotten --cfg-options would otherwise change a run halfway, and nothing would show it."""

    def recipe(config: dict) -> dict[str, str]:
        loader = config["train_dataloader"]
        parts = dict(
            model=without_pretraining(config["model"]),
            batch_size=loader["batch_size"],
            pipeline=loader["dataset"]["pipeline"],
            accumulative_counts=config["optim_wrapper"].get("accumulative_counts", 1),
        )
        return {name: json.dumps(plain(part), sort_keys=True) for name, part in parts.items()}

    before = recipe(stopped.config)
    if changed := [name for name, part in recipe(cfg.to_dict()).items() if part != before[name]]:
        raise UserError(
            f"{stopped.path} was trained with another {changed[0]}.\nResume it with the config "
            "that is saved beside it, or start a new run from it with --load-from."
        )


def _require_both_calls(source: TrainingData, spec: ModelSpec) -> None:
    """A model that never sees one kind of spore gives every field a rate of 0 or 100%."""
    if spec.task != "detection" or spec.germinated is None:
        return
    labels = np.concatenate(
        [field.objects.labels for field in source.fields("train", spec.classes)]
    )
    is_spore = np.array([kind_of(name) != "not a spore" for name in spec.classes])
    calls = in_classes(spec.classes, spec.germinated)[labels[is_spore[labels]]]
    if calls.all() or not calls.any():
        only, other = ("germinated", "ungerminated")[:: 1 if calls.any() else -1]
        raise UserError(
            f"{source.name}: every spore in the training images is {only}, so the model would "
            f"call every spore so.\nLabel {other} ones too; or, to count only, name the class "
            "'spore'."
        )


def _validate_on_unseen(cfg: Config, source: TrainingData, start: Checkpoint) -> bool:
    """Leave out the images that `start` learned from. False if there would be none left."""
    dataset = cfg.val_dataloader.dataset
    fields = [f for f in source.splits[dataset.split] if f.name not in dataset.leave_out]
    seen = seen_by(start.training_images, fields)
    if len(seen) < len(fields):
        dataset.leave_out += seen
    return len(seen) < len(fields)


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
        cfg.randomness, cfg.load_from = (
            checkpoint.config["randomness"],
            checkpoint.config.get("load_from"),
        )
        if checkpoint.resume["loop"]["_iter"]:
            cfg.resume = True
            return checkpoint
    return read_checkpoint(cfg.load_from, task_of(cfg)) if cfg.get("load_from") else None
