"""Timing measuring and training beside Ultralytics."""

from collections.abc import Sequence
from pathlib import Path

from mmspore.benchmark.suite import Benchmark, open_bench, row_names, time_rows


def benchmark(
    rows: Sequence[str] = (),
    out: Path | str = "work_dirs/benchmark",
    *,
    work_dir: Path | str | None = None,
    data: Path | str | None = None,
    germlings: Sequence[Path | str] = (),
    peer_python: Path | str | None = None,
    peer_weights: Path | str | None = None,
    images: int = 200,
    minutes: float = 30,
    prepare: bool = False,
) -> Benchmark:
    """Time the named rows, and write benchmark.md and benchmark.csv to `out`.

    The arguments are the command's options. With no `rows`, all but train-pollen are timed.
    With `prepare`, the files of the CPU rows are made and nothing is timed.
    """
    names, folder = row_names(rows), Path(work_dir or out).absolute() / ".benchmark"
    bench = open_bench(folder, data, peer_python, peer_weights, images, minutes, germlings)
    return time_rows(bench, names, Path(out), prepare)
