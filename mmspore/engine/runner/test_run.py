"""Scoring a checkpoint on labelled fields."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config
from torch import nn

from mmspore.datasets.training_data import TrainingData, ensure_simulated
from mmspore.engine.checkpoint.files import Checkpoint
from mmspore.engine.config.data_setup import (
    apply_data,
    describe_model,
    image_digests,
    open_training_data,
)
from mmspore.engine.config.stock import task_of
from mmspore.engine.config.tree import with_widths, without_pretraining
from mmspore.errors import UserError
from mmspore.evaluation.bootstrap import bootstrap_intervals
from mmspore.evaluation.detection_scores import DetectionScores
from mmspore.inference.spec import ModelSpec
from mmspore.records import Field, germinated_classes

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


def score_stock(cfg: Config, checkpoint: Checkpoint) -> dict[str, Any]:
    """A config with MMLab's own datasets, loops and metrics."""
    cfg.load_from, cfg.default_hooks.checkpoint = str(checkpoint.path), None
    with SafeRunner.open(cfg) as runner:
        return dict(split="test", **runner.test())


def score_on_fields(
    cfg: Config, checkpoint: Checkpoint, split: str | None, overrides: Mapping[str, Any]
) -> Scored:
    """`overrides` are fields of the checkpoint's `ModelSpec` that the user set."""
    source = open_training_data(cfg)
    split = choose_split(source, split)
    spec = checkpoint.spec or describe_model(
        cfg, source, checkpoint.classes or source.classes, split
    )
    if spec.task != task_of(cfg):
        raise UserError(f"{checkpoint.path} is a {spec.task} model, and {cfg.filename} is not")
    spec = replace(spec, **overrides)
    spec = replace(
        spec, germinated=spec.germinated and germinated_classes(spec.classes, spec.germinated)
    )
    fields = source.fields(split, spec.classes)
    learned = set(checkpoint.training_images) if split != "train" else set()
    seen = []
    if learned:  # otherwise no image needs reading
        digests = zip(fields, image_digests(fields), strict=True)
        seen = [field.name for field, digest in digests if digest in learned]
    if len(seen) == len(fields):
        raise UserError(f"{checkpoint.path} was trained on every {split} image of {source.name}")
    if seen:
        log.warning("Left out %d %s images that this checkpoint was trained on", len(seen), split)

    apply_data(cfg, source, spec, test=split)
    cfg.test_dataloader.dataset.leave_out = seen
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
        unreviewed_images=sum(field.origin == "predicted" for field in fields),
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
    return Scored(metrics, runner.network, spec, folder, pairs, getattr(metric, "scores", None))


def choose_split(source: TrainingData, wanted: str | None) -> str:
    wanted = dict(valid="val", validation="val").get(wanted or "", wanted)
    for split in [wanted] if wanted else ["test", "val"]:
        if split in source.splits:
            return split
    missing = wanted or "test or val"
    raise UserError(f"{source.name} has no {missing} split, only {', '.join(source.splits)}")
