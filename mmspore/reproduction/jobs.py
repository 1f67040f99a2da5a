"""What a worker does: train and score one run, or measure images with trained models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device

from mmspore.apis.train import train
from mmspore.assay.spores import measure_spores
from mmspore.engine.analysis.costs import count_operations, measurer_of, time_stages
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.config.files import read_config
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.engine.runner.runner import BEST, LAST
from mmspore.engine.runner.step_runner import fixed_part
from mmspore.engine.runner.test_run import Scored, score_on_fields
from mmspore.inference.scale import sample_like
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import read_image, write_image
from mmspore.io.machine import processor_name
from mmspore.io.training_logs import read_log
from mmspore.models.detectors.dense import DenseDetector
from mmspore.records import Field
from mmspore.reports import test_results
from mmspore.upstream.devices import half_precision, has_gpu
from mmspore.visualization.score_plots import draw_against_labels

CONFIG = "config.py"


def train_and_score(
    folder: Path,
    seed: int,
    steps: int | None,
    imports: Sequence[str],
    inputs: Mapping[str, str],
    keep_weights: bool,
) -> dict[str, Any]:
    """Train the folder's config.py, or go on with it. Scores and pictures go to its `test`."""
    best, last = folder / BEST, folder / LAST
    try:
        if last.is_file() or not best.is_file():
            train(
                folder / CONFIG,
                work_dir=folder,
                steps=steps,
                seed=seed,
                resume=True,
                imports=imports,
            )
            last.unlink()  # It holds the optimiser too, and only serves to resume.
        result = _score(folder, imports)
    finally:
        if not keep_weights:
            for path in (best, last):
                path.unlink(missing_ok=True)
    return test_results.as_json(result | dict(inputs=inputs))


def _score(folder: Path, imports: Sequence[str]) -> dict[str, Any]:
    cfg = read_config(folder / CONFIG, None, folder / "test", imports)
    batch, diameter = cfg.train_dataloader.batch_size, cfg.data.get("diameter")
    checkpoint = read_checkpoint(folder / BEST)
    scored = score_on_fields(cfg, checkpoint, None, {})
    metrics = scored.metrics | test_results.write_details(scored, folder / "test", None)
    test_results.write_metrics(test_results.as_json(metrics), folder / "test/metrics.json", None)
    pictures = test_results.draw_fields(
        scored, len(scored.pairs), heatmaps=isinstance(scored.model, DenseDetector)
    )
    first = scored.pairs[0][0].name
    test_results.save_pictures(
        ((name.replace(first, "overlay", 1), picture) for name, picture in pictures),
        folder / "test",
    )
    if scored.spec.task == "detection":
        runtime = TorchRuntime(scored.model.eval(), scored.spec)
        metrics |= time_stages([runtime], [field for field, _ in scored.pairs], diameter)
    log = read_log(folder)
    history = log.dropna(subset="AP50") if "AP50" in log else log[:0]
    history = history.assign(epoch=history.step * batch / len(checkpoint.training_images))
    curves = history.filter(["epoch", "precision", "recall", "AP50", "AP50_95"])
    return dict(
        metrics=metrics | count_operations(scored, diameter),
        classes=scored.spec.classes,
        history=curves.to_dict("list"),
        input=_input(scored.spec),
        hardware=f"{_hardware()}, {_precision(cfg, scored)}",
    )


def _precision(cfg: Config, scored: Scored) -> str:
    if not fixed_part(scored.model):  # A stock detector takes half precision on request only.
        return "mixed precision" if cfg.get("amp") else "float32"
    dtype = half_precision(cfg.get("amp"), cfg.get("cpu_amp", False)) or torch.float32
    return str(dtype).removeprefix("torch.")


def _input(spec: ModelSpec) -> str:
    if spec.task == "detection" and spec.mode == "tiled":
        return f"tiles, with objects scaled to {spec.body_size:.0f} px"
    return "{} × {} px".format(*spec.input_size)


def measure_fields(
    folder: Path,
    runs: Sequence[Path],
    fields: Sequence[Field],
    pictured: Sequence[int],
    diameter: float | None,
    imports: Sequence[str],
) -> dict[str, Any]:
    """Counts and degrees, labelled and predicted, by a detector and perhaps a keypoint model."""
    for run in runs:
        read_config(run / CONFIG)  # for its custom_imports
    runtimes = [open_runtime(run / BEST, imports) for run in runs]
    for runtime in runtimes:
        runtime.model.to(get_device())
    measurer = measurer_of(runtimes, diameter)
    germinated = measurer.detector.germinated
    diameters: dict[tuple[int, int], float | None] = {}
    counts: dict[str, list] = dict(manual=[], machine=[])
    for index, field in enumerate(fields):
        if (size := (field.width, field.height)) not in diameters:
            diameters[size] = measurer.find_diameter(sample_like(field, fields))
        image = read_image(field.image)
        found = measurer.measure(image, germinated, diameters[size])
        predicted = replace(field, classes=measurer.detector.classes, objects=found)
        if found.keypoints is None:  # Then the labels are counted without their points too.
            field = replace(field, objects=replace(field.objects, keypoints=None))
        for scorer, records in zip(counts, (field, predicted), strict=True):
            tally = measure_spores(records, germinated).tally()
            counts[scorer].append(
                dict(spores=tally.spores, germinated=tally.germinated, degree=tally.degree)
            )
        if index in pictured:
            write_image(folder / f"{index}.jpg", draw_against_labels(image, field, predicted))
    times = time_stages(runtimes, fields, diameter)
    return test_results.as_json(counts | dict(metrics=times, hardware=_hardware()))


def _hardware() -> str:
    if has_gpu():
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    threads = torch.get_num_threads()
    cores = "1 thread" if threads == 1 else f"{threads} threads"
    return f"{processor_name()} ({cores}, no GPU), PyTorch {torch.__version__}"
