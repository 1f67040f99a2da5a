"""The rows of the benchmark, and timing a choice of them."""

import logging
import math
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from mmspore import __version__
from mmspore.benchmark import growth_rows, measuring_rows, training_rows
from mmspore.benchmark.bench import Bench
from mmspore.benchmark.processes import RunFailed
from mmspore.benchmark.results import RowResult, as_frame, as_markdown
from mmspore.errors import UserError
from mmspore.inference.parallel import cores
from mmspore.io.files import write_bytes, writing
from mmspore.io.machine import processor_name
from mmspore.io.tables.cells import write_table
from mmspore.pipeline.model_choice import choose_models
from mmspore.pipeline.options import Options
from mmspore.pipeline.sources import ModelSource
from mmspore.records import Objects

log = logging.getLogger(__name__)

Row = Callable[[Bench, RowResult], None]

CPU_ROWS: dict[str, Row] = {
    "one-image": measuring_rows.one_image,
    "pollen": measuring_rows.pollen,
    "imported": measuring_rows.imported,
    "germling": measuring_rows.germling,
    "fusarium": measuring_rows.fusarium,
    "scaling": growth_rows.scaling,
    "train-speed": training_rows.cpu_speed,
    "commands": growth_rows.commands,
}
GPU_ROWS: dict[str, Row] = {
    "gpu-latency": growth_rows.gpu_latency,
    "gpu-measure": measuring_rows.gpu_measuring,
    "gpu-train": training_rows.gpu_speed,
}
ROWS = CPU_ROWS | GPU_ROWS | {"train-pollen": training_rows.on_pollen}
_GROUPS = dict(cpu=CPU_ROWS, gpu=GPU_ROWS)
# The GPU rows end within 8 minutes: a row may use what the earlier ones left.
_GPU_SECONDS = {"gpu-latency": 70, "gpu-measure": 160, "gpu-train": 220}
_LEAST_IMAGES = 5


@dataclass(frozen=True, eq=False)
class Benchmark:
    """`runs` has a row for each timed process, and `markdown` is what benchmark.md holds."""

    runs: pd.DataFrame
    markdown: str
    rows: dict[str, RowResult]


def row_names(rows: Sequence[str]) -> list[str]:
    names = [name for given in rows or _GROUPS for name in _GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in ROWS]:
        raise UserError(f"{unknown[0]}: no such row. Choose from {', '.join([*ROWS, *_GROUPS])}")
    return list(dict.fromkeys(names))


def open_bench(
    folder: Path,
    data: Path | str | None,
    peer_python: Path | str | None,
    peer_weights: Path | str | None,
    images: int,
    minutes: float,
    germlings: Sequence[Path | str] = (),
) -> Bench:
    if images < _LEAST_IMAGES:
        raise UserError(f"--images {images}: give at least {_LEAST_IMAGES}")
    if not 0 < minutes < math.inf:
        raise UserError(f"--minutes {minutes}: must be above 0")
    if peer_weights and not data:
        raise UserError("--peer-weights goes with --data, the images that they were trained for")
    if peer_python:
        peer_python = shutil.which(peer_python) or peer_python
    elif find_spec("ultralytics"):
        peer_python = sys.executable
    data, peer_python, peer_weights = map(_existing, (data, peer_python, peer_weights))
    sets = [Path(each).absolute() for each in germlings]
    for each in sets:
        _existing(each / "examples.json")
        _existing(each / "images")
    with writing(folder):
        return Bench(folder, data, peer_python, peer_weights, images, minutes, _stored, sets)


def time_rows(bench: Bench, names: Sequence[str], out: Path, prepare: bool) -> Benchmark:
    results: dict[str, RowResult] = {}
    try:
        peer = f"Ultralytics {bench.peer_version}" if bench.peer_python else "no Ultralytics"
        if prepare:
            for module in (measuring_rows, training_rows, growth_rows):
                module.prepare(bench)
            return Benchmark(as_frame(results), "", results)
    except RunFailed as error:
        raise UserError(f"Ultralytics, in {bench.peer_python}, {error}") from error

    gpu = _gpu_name() if GPU_ROWS.keys() & set(names) else None
    heading = (
        f"mmspore {__version__} and {peer}, on {date.today()}: {cores()} cores of "
        f"{processor_name()}{f', {gpu}' if gpu else ''}, {platform.system()}, "
        f"Python {platform.python_version()}."
        f"{'' if bench.files.data else ' All files are simulated.'}"
    )
    spare = 0.0
    for name in names:
        result = results[name] = RowResult()
        bench.gpu, bench.deadline = name in GPU_ROWS, None
        if bench.gpu and not gpu:
            result.notes.append("Unmeasured: PyTorch finds no CUDA GPU here.")
        else:
            log.info("Timing %s", name)
            if bench.gpu:
                bench.deadline = time.monotonic() + _GPU_SECONDS[name] + spare
            _run_row(ROWS[name], bench, result)
            if bench.deadline:
                spare = bench.deadline - time.monotonic()
        # After every row, so that a run that is stopped keeps what it has.
        write_bytes(out / "benchmark.md", as_markdown(heading, results).encode())
        write_table(as_frame(results), out / "benchmark.csv")
    return Benchmark(as_frame(results), as_markdown(heading, results), results)


def _run_row(row: Row, bench: Bench, result: RowResult) -> None:
    try:
        row(bench, result)
    except RunFailed as error:
        result.notes.append(f"A run {error}.")
        result.failed = True


def _stored(model: str | Path, images: Path, out: Path, score: float) -> list[Objects]:
    """AP ranks every class's score, which the store holds and the tables do not."""
    source = ModelSource(Options([images], out), choose_models(model, score=score))
    return [source.field(name, source.pixels(name)).objects for name in source.images]


def _existing(path: Path | str | None) -> Path | None:
    if path and not Path(path).exists():
        raise UserError(f"{path}: no such file or folder")
    # Not resolved: a virtual environment's python is a link.
    return Path(path).absolute() if path else None


def _gpu_name() -> str | None:
    program = "import torch; print(torch.cuda.get_device_name())"
    return (
        subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True
        ).stdout.strip()
        or None
    )
