"""Measuring, when the process is killed, the disk fills, or the images are many."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mmspore.benchmark.processes import run_timed
from mmspore.cli.main import main

pytestmark = pytest.mark.usefixtures("stored")
MEASURE = [
    "germination",
    "fields",
    "--model",
    "detector.onnx",
    "--keypoints",
    "keypoints.onnx",
    "--out",
]
# Runs a command, and is killed just before it moves the n-th file that fits a pattern into place.
KILLED = """
import itertools, os, pathlib, sys
from mmspore.cli.main import main

pattern, last, *command = sys.argv[1:]
moves = itertools.count(1)

def kill(event, args):
    if event == "os.rename" and pathlib.Path(args[1]).match(pattern) and next(moves) == int(last):
        os.kill(os.getpid(), 9)

sys.addaudithook(kill)
main(command)
"""


def results(folder):
    """What users see of a folder, less the two files that say when it was written."""
    files = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in files.items()
        if not any(part.startswith(".") for part in name.parts)
        and path.name not in ("run.json", "report.html")
    }


def records(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("[!.]*.safetensors")}


@pytest.mark.parametrize(
    ("pattern", "last", "options"),
    [
        ("*.safetensors", 4, ["--tables-only"]),
        ("labels/*.json", 3, []),
        ("new/*.csv", 2, ["--tables-only"]),
        ("killed/*.csv", 3, ["--tables-only"]),
        ("killed/run.json", 1, ["--tables-only"]),
    ],
)
def test_a_killed_run_goes_on_to_the_results_of_an_undisturbed_one(pattern, last, options):
    assert main([*MEASURE, "whole", *options]) == 0
    whole, command = results("whole"), [*MEASURE, "killed", *options]
    child = subprocess.run([sys.executable, "-c", KILLED, pattern, str(last), *command])
    assert abs(child.returncode) == 9
    assert results("killed").items() <= whole.items()
    assert not Path("killed/run.json").exists()

    finished = records("killed")
    assert main(command) == 0
    assert results("killed") == whole
    assert finished and finished.items() <= records("killed").items()
    assert not list(Path("killed").glob("[!.]*/.partial-*"))


@pytest.fixture
def with_full_disk(monkeypatch):
    """Runs a command on a disk that has room for only so many more files."""
    if not Path("/dev/full").exists():
        pytest.skip("this system has no device that acts as a full disk")

    def run(command, room):
        files, opened = itertools.count(), Path.open

        def open_file(path, mode="r", *args, **kwargs):
            is_full = "w" in mode and next(files) >= room
            return opened(Path("/dev/full") if is_full else path, mode, *args, **kwargs)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", open_file)
            return main(command)

    return run


def test_a_full_disk_leaves_the_earlier_results_whole(with_full_disk, capsys):
    command = [*MEASURE, "out", "--tables-only", "--score"]
    assert (
        main([*command, "0.5"]) == main([*MEASURE, "new", "--tables-only", "--score", "0.3"]) == 0
    )
    earlier, new = results("out"), results("new")
    assert earlier != new
    for room in itertools.count():
        if (status := with_full_disk([*command, "0.3"], room)) == 0:
            break
        assert status == 2 and "Make room on the disk" in capsys.readouterr().err
        assert results("out") in (earlier, new) and Path("out/run.json").exists()
    assert room > 5 and results("out") == new


def test_a_full_disk_leaves_earlier_curves_with_their_ratios(with_full_disk):
    def table(half):
        rows = [
            f"{isolate},{dose},1000,{round(900 / (1 + dose / ec50))}\n"
            for isolate, ec50 in (("a", 1), ("b", half))
            for dose in (0, 0.3, 1, 3, 10)
        ]
        Path("counts.csv").write_text("isolate,dose,total,germinated\n" + "".join(rows))
        return ["dose_response", "counts.csv", "--max-plots", "0", "--out", "out"]

    assert main(table(2)) == 0
    earlier = results("out")
    assert with_full_disk(table(3), room=1) == 2
    assert results("out") == earlier and "ratios.csv" in earlier


@pytest.mark.parametrize("name", ["shared.pth", "shared.onnx"])
def test_a_full_disk_leaves_an_earlier_model_whole(with_full_disk, capsys, name):
    Path(name).write_bytes(b"earlier")
    assert with_full_disk(["export", "run/best.pth", "--out", name], room=0) == 2
    assert "Make room on the disk" in capsys.readouterr().err
    assert Path(name).read_bytes() == b"earlier"


@pytest.mark.slow
def test_memory_stays_level_over_3000_images():
    peaks = []
    for count in (300, 3000):
        Path(f"in{count}").mkdir()
        for number, image in zip(range(count), itertools.cycle(Path("fields").glob("*.jpg"))):
            Path(f"in{count}/{number}.jpg").hardlink_to(image)
        command = ["germination", f"in{count}", "--model", "detector.onnx", "--tables-only"]
        call = [sys.executable, "-m", "mmspore", *command, "--out", f"out{count}"]
        peaks.append(run_timed(call, Path("log.txt").absolute(), os.environ, None).peak_mb)
    # Keeping the pixels would take 250 MB more.
    assert peaks[1] - peaks[0] < 80
