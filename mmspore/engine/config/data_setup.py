"""The one place that fits a config to its data: classes, sizes, splits and loaders."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmspore.datasets import sizes
from mmspore.datasets.germlings.species import describe_species
from mmspore.datasets.training_data import (
    HELD_OUT,
    TrainingData,
    forget_sources,
    load_training_data,
)
from mmspore.errors import UserError
from mmspore.inference.parallel import cores
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import image_digest
from mmspore.records import Field, germinated_classes
from mmspore.upstream.devices import has_gpu

from .stock import adopt_stock_config, task_of
from .tree import follow_input_size, lift_output_limits, with_classes

log = logging.getLogger(__name__)
DEFAULT_BODY_SIZE = 32


def set_data(cfg: Config, path: str | Path | None, **settings: Any) -> None:
    """Put `--data` and its companions into `cfg.data`. A stock config then becomes one of ours."""
    given = {key: value for key, value in settings.items() if value}
    if path is not None:
        if not str(path) or not Path(path).exists():
            raise UserError(f"--data {path}: no such folder or file")
        given["path"] = path
    data = {**cfg.get("data", {}), **given}
    data |= {key: str(Path(data[key]).resolve()) for key in ("path", "samples") if data.get(key)}
    if data.get("path") or data.get("simulated"):
        cfg.data = data
        if "measuring" not in cfg:
            adopt_stock_config(cfg)


def open_training_data(cfg: Config) -> TrainingData:
    """Rank 0 goes first, as it may have to draw the images or save the split."""
    forget_sources()
    if is_main_process():
        load_training_data(cfg.data)
    barrier()
    return load_training_data(cfg.data)


def describe_model(
    cfg: Config, source: TrainingData, classes: Sequence[str], split: str
) -> ModelSpec:
    """How a model of this config takes images like those of `split`."""
    fields = source.fields(split, classes)
    if not any(len(field.objects) for field in fields):
        raise UserError(f"{cfg.data.get('path') or source.name}: no labelled objects to {split} on")
    named = cfg.data.get("germinated") or ()
    germinated = germinated_classes(classes, [named] if isinstance(named, str) else named)
    if germinated is None:
        log.info(
            "Classes: %s. None is known to mean germinated (--germinated).", ", ".join(classes)
        )
    else:
        log.info("Classes: %s. Germinated: %s.", ", ".join(classes), ", ".join(germinated))
    cfg.measuring.pop("body_microns", None)  # in the configs that version 0.1 saved with its runs
    kind = "simulated images" if source.simulated else "images"
    description: dict[str, Any] = dict(
        cfg.measuring,
        task=task_of(cfg),
        classes=tuple(classes),
        germinated=germinated,
        trained_on=f"{len(fields)} {kind} of {cfg.data.get('name') or source.name}",
        simulated=source.simulated,
    )
    try:
        spec = ModelSpec(**description)
    except TypeError as error:
        raise UserError(f"{cfg.filename}: in `measuring`, {error}") from error

    if spec.task == "keypoints":
        return replace(spec, crop_margin=sizes.crop_margin(fields, germinated, spec.crop_margin))
    if spec.task == "germlings":
        return describe_species(spec, fields, cfg.data)
    if spec.mode == "whole":
        return spec
    if germinated and len(classes) > 1 and "class_shares" not in cfg.measuring:
        spec = replace(spec, class_shares=sizes.class_shares(fields))
    diameters = sizes.given_or_labelled(cfg.data, fields, germinated)
    spec = sizes.describe_bodies(spec, fields, diameters, spec.body_size or DEFAULT_BODY_SIZE)
    log.info(
        "Bodies are %.1f px long; the model sees them at %.1f px.", spec.diameter, spec.body_size
    )
    return spec


def apply_data(cfg: Config, source: TrainingData, spec: ModelSpec, **splits: str | None) -> None:
    """Point the train, val and test loaders at the splits given for them, and drop the rest."""
    cfg.model = with_classes(cfg.model, len(spec.classes))
    lift_output_limits(cfg.model)
    follow_input_size(cfg, spec)
    # The saved config of a run that was not validated has only its test settings.
    scoring = "val" if cfg.get("val_dataloader") else "test"
    loader, loop, evaluator = (
        cfg[f"{scoring}_{key}"] for key in ("dataloader", "cfg", "evaluator")
    )
    for phase in ("train", "val", "test"):
        split = splits.get(phase)
        if phase == "test" and split is None and splits.get("train"):
            split = "test" if "test" in source.splits else "val"  # for the saved config alone
        if split is None:
            unused = (
                ("optim_wrapper", "param_scheduler")
                if phase == "train"
                else (f"{phase}_evaluator",)
            )
            cfg.update(dict.fromkeys((f"{phase}_dataloader", f"{phase}_cfg", *unused)))
            continue
        if phase == "val" and HELD_OUT in source.splits:
            split = HELD_OUT
        served = dict(data=dict(cfg.data), split=split, spec=spec.to_dict(), leave_out=[])
        if splits.get(phase):
            ignores_unmarked = phase == "train" and cfg.model.type == "mmspore.DenseDetector"
            if spec.task == "detection" and not ignores_unmarked:
                served["leave_out"] = _partly_marked(source, spec, split)
            _require_labels(source, spec, split)
        if phase == "train":
            cfg.train_dataloader.dataset.update(served)
            # On a CPU, loader workers would only take cores from the network.
            workers = min(8, cores()) if has_gpu() else 0
            cfg.train_dataloader.setdefault("num_workers", workers)
            continue
        cfg[f"{phase}_dataloader"] = dict(
            batch_size=1,
            sampler=dict(type="DefaultSampler", shuffle=False),
            dataset=dict(loader.dataset, **served, pipeline=[]),
        )
        cfg[f"{phase}_cfg"], cfg[f"{phase}_evaluator"] = dict(loop, phase=phase), evaluator


def image_digests(fields: Sequence[Field]) -> list[str]:
    return [image_digest(field.path) for field in fields]


def seen_by(training_images: Sequence[str], fields: Sequence[Field]) -> list[str]:
    """The names of the fields that a checkpoint learned from."""
    if not (learned := set(training_images)):
        return []  # and no image needs reading
    digests = zip(fields, image_digests(fields), strict=True)
    return [field.name for field, digest in digests if digest in learned]


def _partly_marked(source: TrainingData, spec: ModelSpec, split: str) -> list[str]:
    """A score, or a stock detector's loss, would take their unmarked spores for background."""
    fields = source.fields(split, spec.classes)
    names = [field.name for field in fields if field.partial]
    if names and len(names) == len(fields):
        raise UserError(
            f"{source.name}: every {split} image is only partly marked. Mark every spore in some."
        )
    if names:
        log.info("Left out %d %s images in which only some spores are marked", len(names), split)
    return names


def _require_labels(source: TrainingData, spec: ModelSpec, split: str) -> None:
    fields = source.fields(split, spec.classes)
    if not any(len(field.objects) for field in fields):
        raise UserError(f"{source.name}: its {split} split has no labelled objects")
    spores = (sizes.keypoint_spores(field, spec.germinated) for field in fields)
    if spec.task == "keypoints" and not any(map(len, spores)):
        raise UserError(
            f"{source.name}: a keypoint model needs germinated spores with the points Head1, "
            f"Head2, Tail1 and Tail2, and the {split} split has none"
        )
