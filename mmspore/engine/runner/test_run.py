"""Scoring a checkpoint on labelled fields."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.evaluation import DumpDetResults
from mmengine import Config
from mmengine.evaluator import DumpResults
from torch import nn

from mmspore.datasets.training_data import ALL, TrainingData, ensure_simulated
from mmspore.engine.checkpoint.files import Checkpoint
from mmspore.engine.config.data_setup import (
    apply_data,
    describe_model,
    open_training_data,
    seen_by,
    set_data,
)
from mmspore.engine.config.stock import task_of
from mmspore.engine.config.tree import with_widths, without_pretraining
from mmspore.errors import UserError
from mmspore.evaluation.bootstrap import bootstrap_intervals
from mmspore.evaluation.detection_scores import DetectionScores
from mmspore.inference.spec import ModelSpec
from mmspore.records import Field, Objects, germinated_classes

from .runner import SafeRunner, SporeRunner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    metrics: dict[str, Any]
    model: nn.Module
    spec: ModelSpec
    # Where the labels lie.
    folder: Path
    # On rank 0: labelled and predicted fields, and a detector's further figures.
    pairs: list[tuple[Field, Field]]
    details: DetectionScores | None
    # As `pairs`, with every prediction that AP ranks, however faint.
    ranked: Sequence[tuple[Field, Objects]] = ()


def use_data_of(cfg: Config, checkpoint: Checkpoint, data: str | Path | None, **more: Any) -> None:
    """`set_data`. A checkpoint's own data keeps its grouping, and so its split."""
    trained_with = checkpoint.config.get("data", {})
    own_path = trained_with.get("path")
    asked = data or cfg.get("data", {}).get("path") or own_path
    if own_path and Path(asked).resolve() == Path(own_path):
        cfg.data, data = trained_with, own_path
    set_data(cfg, data, **more)


def measuring_edits(
    cfg: Config, checkpoint: Checkpoint, options: Collection[str]
) -> dict[str, Any]:
    """The settings of `measuring` that `options` name, or that were edited since training."""
    # Training finds these two from the data, unless its config gives others.
    before = [dict(body_size=None, crop_margin=ModelSpec.crop_margin)]
    before += [checkpoint.config.get(key) or {} for key in ("measuring", "measuring_in_file")]
    return {
        name: value
        for name, value in cfg.measuring.items()
        if f"measuring.{name}" in options
        or not any(name in old and _same(value, old[name]) for old in before)
    }


def _same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second)  # A list from the command line is a tuple in a file.


def score_stock(cfg: Config, checkpoint: Checkpoint, pickle: str | Path | None) -> dict[str, Any]:
    """A config with MMLab's own datasets, loops and metrics."""
    cfg.load_from, cfg.default_hooks.checkpoint = str(checkpoint.path), None
    cfg.update(train_cfg=None, train_dataloader=None, optim_wrapper=None, param_scheduler=None)
    with SafeRunner.open(cfg) as runner:
        if pickle:
            dump = DumpDetResults if task_of(cfg) == "detection" else DumpResults
            runner.test_loop.evaluator.metrics.append(dump(out_file_path=str(pickle)))
        return dict(split="test", **runner.test())


def score_on_fields(
    cfg: Config,
    checkpoint: Checkpoint,
    split: str | None,
    overrides: Mapping[str, Any],
    tta: bool = False,
    amp: bool = False,
) -> Scored:
    """`overrides` are fields of the checkpoint's `ModelSpec` that the user set."""
    source = open_training_data(cfg)
    split = choose_split(source, split)
    spec = checkpoint.spec or describe_model(
        cfg, source, checkpoint.classes or source.classes, split
    )
    if spec.task != task_of(cfg):
        raise UserError(f"{checkpoint.path} is a {spec.task} model, and {cfg.filename} is not")
    if spec.task == "germlings" and not spec.examples:  # Of any species, so of any class names.
        named = describe_model(cfg, source, source.classes, split)
        spec = replace(spec, classes=named.classes, germinated=named.germinated)
    stored, spec = spec, ModelSpec.from_dict(spec.to_dict() | dict(overrides), cfg.filename)
    for name in overrides:
        if (value := getattr(spec, name, None)) != (own := getattr(stored, name, None)):
            log.info("Measuring with %s=%s, where the checkpoint has %s", name, value, own)
    spec = replace(
        spec, germinated=spec.germinated and germinated_classes(spec.classes, spec.germinated)
    )
    if spec.task == "germlings" and tta:
        raise UserError("--tta is for detectors and keypoint models, not for a germling model")
    apply_data(cfg, source, spec, test=split)
    cfg.test_cfg.update(tta=tta, amp=amp)
    dataset = cfg.test_dataloader.dataset
    fields = [f for f in source.fields(split, spec.classes) if f.name not in dataset.leave_out]
    seen = seen_by(checkpoint.training_images, fields) if split != "train" else []
    if len(seen) == len(fields):
        raise UserError(f"{checkpoint.path} was trained on every image to score in {source.name}")
    if seen:
        log.info("Left out %d images that this checkpoint was trained on", len(seen))
    dataset.leave_out += seen
    cfg.model = with_widths(without_pretraining(cfg.model), checkpoint.widths(cfg.model))
    # The checkpoint's weights are the averaged ones already.
    cfg.update(custom_hooks=None, resume=False)
    with SporeRunner.open(cfg) as runner:
        runner.spec, runner.start_from = spec, checkpoint
        figures = runner.test()
        loop = runner.test_loop
    fields = loop.dataloader.dataset.fields
    metrics = dict(
        split=split,
        data=f"{source.name} (simulated)" if source.simulated else source.name,
        simulated=source.simulated,
        images=len(fields),
        trained_on=spec.trained_on,
        **figures,
    )
    metric = loop.evaluator.metrics[0]
    if metric.pairs:
        metrics |= bootstrap_intervals(metric.reweighted, [field for field, _ in metric.pairs])
    least = spec.score_threshold if spec.task != "keypoints" else 0
    pairs = [
        (field, replace(field, objects=found[found.scores >= least]))
        for field, found in metric.pairs
    ]
    folder = Path(cfg.data.get("path") or ensure_simulated(cfg.data.simulated))
    return Scored(
        metrics, runner.network, spec, folder, pairs, getattr(metric, "scores", None), metric.pairs
    )


def choose_split(source: TrainingData, wanted: str | None) -> str:
    wanted = dict(valid="val", validation="val").get(wanted or "", wanted)
    # A set too small for a test split of our making is scored whole.
    if wanted == ALL or not (wanted or source.declares_splits or "test" in source.splits):
        return ALL
    for split in [wanted] if wanted else ["test", "val"]:
        if split in source.splits:
            return split
    missing = wanted or "test or val"
    raise UserError(f"{source.name} has no {missing} split, only {', '.join(source.splits)}")
