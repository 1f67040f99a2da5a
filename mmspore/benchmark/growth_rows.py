"""The rows that have no peer: how time and memory grow, the other commands, and GPU latency."""

import json
from pathlib import Path

from mmspore.io.labels import read_labels

from .bench import Bench
from .results import Line, RowResult, Target, line

_FIELDS = 4


def prepare(bench: Bench) -> None:
    _pairs(bench)


def scaling(bench: Bench, result: RowResult) -> None:
    result.notes.append(
        "Whole runs, with overlays, label files and the report. The fields for pixels and objects "
        "are simulated."
    )
    for grown, (model, *inputs) in _pairs(bench).items():
        for name, images in inputs:
            cost, _ = bench.ours("germination", images, "--model", model, "--out", "out")
            result.lines.append(line(f"`{model}`, {name}", cost))
        small, large = result.lines[-2:]
        time, memory = (large[key] / small[key] for key in ("seconds", "peak_mb"))
        result.targets.append(Target(f"Time for ten times the {grown}", time, "≤", 11))
        if grown == "images":
            result.targets.append(Target("Memory for ten times the images", memory, "≤", 1.25))
        if grown == "pixels":
            result.targets.append(Target("Peak MB at 4096×3288", large["peak_mb"], "≤", 1000))


def commands(bench: Bench, result: RowResult) -> None:
    result.notes.append("On simulated files, which the timed `simulate` makes.")

    def timed(name: str, *arguments: object) -> Path:
        cost, folder = bench.ours(*arguments)
        result.lines.append(line(name, cost))
        return folder / "out"

    timed("`--help`", "--help")
    for count in (max(1, bench.images // 50), bench.images // 5):
        each, out = f"{count} images", ("--out", "out")
        size = "--images", count, "--seed", 7001, "--size", "1360x1024"
        fields = timed(f"`simulate fusarium`, {each}", "simulate", "fusarium", *size, *out)
        stems = timed(f"`simulate stems`, {each}", "simulate", "stems", *size, *out)
        timed(f"`dataset check`, {each}", "dataset", "check", fields)
        timed(f"`dataset convert`, {each}", "dataset", "convert", fields, "--to", "coco", *out)
        report = "germination", fields, "--from-labels", *out
        timed(f"`germination --from-labels` with its report, {each}", *report)
        timed(f"`bundles` with its report, {each}", "bundles", stems, "--model", "rice", *out)
        # A set whose one folder is named so is all test split.
        scored = fields.rename(fields.with_name("test")).parent
        timed(f"`test`, {each}", "test", "compact_detector.py", "fusarium", "--data", scored)


def gpu_latency(bench: Bench, result: RowResult) -> None:
    result.notes.append(
        "Untrained networks, from a 640×640 image in memory to its boxes and one spore's points. "
        "The median of 200 images, each alone."
    )
    _, folder = bench.ours("latency.json", module="mmspore.benchmark.latency")
    figure = json.loads((folder / "latency.json").read_bytes())
    run: Line = line("mmspore, EfficientDet-D0 and UniFormer-CGS", ms_per_image=figure)
    result.lines.append(run)
    result.targets.append(Target("ms an image", figure, "≤", 8))


def _pairs(bench: Bench) -> dict[str, tuple[str, tuple[str, Path], tuple[str, Path]]]:
    """For each thing that grows: a model, a small input, and one ten times as large."""
    files = bench.files

    def pollen(count: int) -> tuple[str, Path]:
        return f"{count} files of 1600×1200", files.repeated(files.pollen, count)

    def drawn(kind: str, size: tuple[int, int], spores: int, diameter: int) -> tuple[str, Path]:
        options = dict(size=size, spores=spores, diameter=diameter, rate=50, optics="bright")
        fields = read_labels(files.simulated(kind, 1, **options)).fields
        name = f"{_FIELDS} fields of {size[0]}×{size[1]} with {spores} spores"
        return name, files.repeated(fields, _FIELDS)

    few = max(1, bench.images // 10)
    return dict(
        images=(bench.pollen_model, pollen(few), pollen(10 * few)),
        pixels=(
            "botrytis",
            drawn("botrytis", (1296, 1040), 60, 36),
            drawn("botrytis", (4096, 3288), 60, 36),
        ),
        objects=(
            "fusarium",
            drawn("fusarium", (3200, 2400), 150, 40),
            drawn("fusarium", (3200, 2400), 1500, 40),
        ),
    )
