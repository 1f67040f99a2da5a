"""The rows that train."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Any

from mmspore.inference.parallel import cores

from .bench import Bench
from .processes import Cost
from .results import Line, RowResult, Target, line

# The Botrytis paper turns off the mosaics that Ultralytics' recipe pays for, so YOLO11n is timed
# in the rice baseline's config.
_AS_YOLO11N = [f"model.{part}.variant=yolo11n" for part in ("backbone", "neck", "bbox_head")]
_CPU_FILES, _GPU_FILES = 32, 640
_TUNED = dict(cache="ram", channels_last=True)


def prepare(bench: Bench) -> None:
    bench.files.short_training_set(_CPU_FILES)
    bench.files.whole_training_set()


def cpu_speed(bench: Bench, result: RowResult) -> None:
    batch = min(16, bench.images // 2)
    _speed(bench, result, "yolo11n", _CPU_FILES, batch, batch, warm_up=1, steps=6, limit=1)


def gpu_speed(bench: Bench, result: RowResult) -> None:
    _speed(bench, result, "yolov8s", _GPU_FILES, 32, 16, warm_up=40, steps=140, limit=2)


def on_pollen(bench: Bench, result: RowResult) -> None:
    data, config = bench.files.whole_training_set(), "shipped/pollen.py"
    result.notes.append(
        f"{bench.minutes:g} minutes each on {'real pollen' if bench.files.data else 'simulated'} "
        "images, scored by `test` on the validation split. That split also picks Ultralytics' "
        "checkpoint, while a tenth of the training originals picks ours. Our backbone starts from "
        "ImageNet weights, and YOLO11n from random ones."
    )
    options = "--data", data, "--minutes", bench.minutes, "--work-dir", "run"
    cost, folder = bench.ours("train", config, *options)
    scores = _test(bench, config, folder / "run/best.pth", data)
    result.lines.append(line("mmspore, compact detector", cost, **scores))
    result.targets.append(
        Target(f"AP50 after {bench.minutes:g} minutes", scores["AP50"], "≥", 0.85)
    )
    if bench.peer_python:
        job = dict(design="yolo11n", data=data, threads=cores())
        cost, folder = bench.peer("train", options=dict(_TUNED, time=bench.minutes / 60), **job)
        # The border is what its own validation adds.
        border = "--cfg-options", "measuring.border=16"
        scores = _test(bench, "botrytis/yolo11n.py", folder / "run/weights/best.pt", data, *border)
        result.lines.append(line("Ultralytics, YOLO11n, tuned", cost, **scores))


def _test(bench: Bench, config: str, weights: Path, data: Path, *options: str) -> dict[str, float]:
    _, folder = bench.ours("test", config, weights, "--data", data, "--work-dir", "run", *options)
    metrics = json.loads((folder / "run/metrics.json").read_bytes())
    names = "AP50", "count_error", "rate_error"
    return {name: metrics[name] for name in names if metrics[name] is not None}


def _speed(
    bench: Bench,
    result: RowResult,
    design: str,
    files: int,
    batch: int,
    default_batch: int,
    *,
    warm_up: int,
    steps: int,
    limit: float,
) -> None:
    data = bench.files.short_training_set(files)
    result.notes.append(
        f"{files} BMP files of 1600×1200, seen at 640 px with mosaics. Images a second are those "
        f"of steps {warm_up + 1} to {steps}; the other figures are the whole process's."
    )

    def add(name: str, cost: Cost, seconds: list[float], images: int) -> Line:
        rate = images / fmean(seconds)
        result.lines.append(line(f"{name}, batches of {images}", cost, images_per_second=rate))
        return result.lines[-1]

    every = 10 if bench.gpu else 1
    settings = [
        f"train_dataloader.batch_size={batch}",
        f"default_hooks.logger.interval={every}",
        f"log_processor.window_size={every}",
        *(_AS_YOLO11N if design == "yolo11n" else ()),
    ]
    options = "--data", data, "--steps", steps, "--no-validate", "--work-dir", "run"
    cost, folder = bench.ours("train", "rice/yolov8s.py", *options, "--cfg-options", *settings)
    logged = map(json.loads, next(folder.glob("run/*/*/scalars.json")).read_bytes().splitlines())
    ours = add("mmspore", cost, [each["time"] for each in logged if each["step"] > warm_up], batch)

    peers: list[tuple[str, dict[str, Any], int | None]] = [
        ("defaults", dict(batch=default_batch), None),
        ("tuned", dict(_TUNED, batch=batch), cores()),
    ]
    for name, chosen, threads in peers if bench.peer_python else ():
        job = dict(design=design, data=data, steps=steps, threads=threads)
        cost, folder = bench.peer("train", options=dict(chosen, val=False), **job)
        seconds = json.loads((folder / "run/steps.json").read_bytes())[warm_up:]
        add(f"Ultralytics, {name}", cost, seconds, chosen["batch"])
    best = max((each["images_per_second"] for each in result.lines[1:]), default=math.nan)
    result.targets.append(
        Target("Speed over Ultralytics' best", ours["images_per_second"] / best, "≥", limit)
    )
