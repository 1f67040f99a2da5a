import math
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmspore.benchmark import files, suite
from mmspore.benchmark.accuracy import PEER_THRESHOLDS, counting_errors
from mmspore.benchmark.processes import RunFailed, run_timed
from mmspore.benchmark.results import RowResult, Target, as_markdown, line
from mmspore.cli.main import main
from mmspore.records import Field, ImageRef, Objects


def run(program, folder, limit=None):
    return run_timed([sys.executable, "-c", program], folder / "log.txt", os.environ, limit)


def test_peak_memory_is_the_commands_own(tmp_path):
    holding = "import time; held = b'x' * {}; time.sleep(0.3)"
    small, large = (run(holding.format(size), tmp_path).peak_mb for size in (1, 10**8))
    assert small < 50 and large - small == pytest.approx(100, abs=10)


@pytest.mark.parametrize(
    ("program", "cause"), [("exit(3)", "status 3"), ("import time; time.sleep(600)", "out of time")]
)
def test_a_command_that_fails_or_overruns_gives_no_timing(tmp_path, program, cause):
    with pytest.raises(RunFailed, match=cause):
        run(program, tmp_path, limit=0.1 if "sleep" in program else None)


def test_the_peer_is_scored_at_its_best_threshold(tmp_path):
    truth = Field(
        "a.bmp", ImageRef(Path("a.bmp")), 99, 99, ("Ag", "Ng"), Objects([[9, 9, 20, 20]], [0])
    )
    rows = [("a.bmp", "Ag", 9, 9, 20, 20, 0.9), ("a.bmp", "Ng", 40, 40, 50, 50, 0.3)]
    table = pd.DataFrame(rows, columns=["image", "class", "x0", "y0", "x1", "y1", "score"])
    table.to_csv(tmp_path / "boxes.csv")
    errors = [counting_errors(tmp_path / "boxes.csv", [truth], t) for t in ([0], PEER_THRESHOLDS)]
    assert errors == [dict(count_error=100, rate_error=50), dict(count_error=0, rate_error=0)]


def test_a_miss_and_a_missing_figure_are_not_called_met():
    targets = [Target(name, value, "≥", 3) for name, value in dict(a=3, b=2.9, c=math.nan).items()]
    text = as_markdown("", dict(row=RowResult([], [line("ours", seconds=1.0)], targets)))
    for row in ("a | ≥ 3 | 3 | met", "b | ≥ 3 | 2.9 | **missed**", "c | ≥ 3 |  | unmeasured"):
        assert row in text


def test_a_run_with_no_data_peer_or_gpu_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "_gpu_name", lambda: None)
    monkeypatch.setattr(suite, "find_spec", lambda name: None)
    monkeypatch.setattr(files, "_MOST_SIMULATED", 1)
    assert main(["benchmark", "pollen", "gpu", "--images", "5", "--out", str(tmp_path)]) == 0
    text = (tmp_path / "benchmark.md").read_text(encoding="utf-8")
    assert "no Ultralytics" in text and "All files are simulated" in text
    assert text.count("PyTorch finds no CUDA GPU") == 3 and "| met |" not in text
    (ours,) = pd.read_csv(tmp_path / "benchmark.csv").to_dict("records")
    assert np.isfinite([ours["seconds"], ours["peak_mb"]]).all() and ours["AP50"] > 0.5


def test_an_unknown_row_is_refused(capsys):
    assert main(["benchmark", "polen"]) == 2
    assert "one-image" in capsys.readouterr().err
