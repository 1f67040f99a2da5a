import subprocess
import sys

import pytest

from mmspore.apis.simulate import simulate
from mmspore.cli.main import main
from mmspore.inference.measurer import Measurer
from mmspore.pipeline import image_files
from mmspore.pipeline.sharding import Rank

IMAGES = 6


def arguments(command, images, out):
    model = "rice" if command == "bundles" else "fusarium"
    return [command, str(images), "--model", model, "--out", str(out)]


def results(out):
    """Every file for users but those that hold the date."""
    files = [*out.glob("*.csv"), *out.glob("overlays/*"), *out.glob("labels/*")]
    return {path.relative_to(out): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A folder of images, one of them damaged, with the results of a single process beside it."""
    folder = tmp_path_factory.mktemp("sharding")
    simulate("fusarium", folder / "images", images=IMAGES - 1, size=(320, 256), spores=6, rate=60)
    (folder / "images/fusarium_00000_cut.jpg").write_bytes(b"cut")
    assert main(arguments("germination", folder / "images", folder / "alone")) == 1
    return folder


@pytest.fixture
def as_rank(monkeypatch):
    def run(number, count, command):
        monkeypatch.setenv("SLURM_PROCID", str(number))
        monkeypatch.setenv("SLURM_STEP_NUM_TASKS", str(count))
        return main([*command, "--launcher", "slurm"])

    return run


def test_shares_cover_the_images_once():
    names = list("abcdefg")
    assert [Rank(number, 3).to_visit(names) for number in range(3)] == [
        list("adg") + list("fecb"),
        list("be"),
        list("cf"),
    ]


@pytest.mark.parametrize("living", [(2,), ()])
def test_rank_0_makes_up_for_dead_ranks(alone, as_rank, living):
    out = alone / f"with{len(living)}"
    command = arguments("germination", alone / "images", out)
    assert [as_rank(number, 3, command) for number in living] == [0] * len(living)
    # Had rank 0 died, nothing would pass for a result.
    assert [path.name for path in out.glob("*")] == [".mmspore"] * bool(living)

    assert as_rank(0, 3, command) == 1
    assert results(out) == results(alone / "alone")
    assert not list(out.glob(".mmspore/waiting/*"))


def test_rank_0_measures_nothing_twice(alone, as_rank, monkeypatch):
    command = arguments("germination", alone / "images", alone / "once")
    work, measure, draw = [], Measurer.find, image_files.draw_overlay
    monkeypatch.setattr(Measurer, "find", lambda *a: work.append("measure") or measure(*a))
    monkeypatch.setattr(image_files, "draw_overlay", lambda *a: work.append("draw") or draw(*a))
    assert [as_rank(number, 2, command) for number in (1, 0, 1)] == [0, 1, 0]
    assert sorted(work) == ["draw"] * (IMAGES - 1) + ["measure"] * (IMAGES - 1)


def test_bundles(as_rank, tmp_path):
    simulate("stems", tmp_path / "images", images=2, size=(320, 320))
    assert main([*arguments("bundles", tmp_path / "images", tmp_path / "a"), "--tables-only"]) == 0
    command = [*arguments("bundles", tmp_path / "images", tmp_path / "b"), "--tables-only"]
    assert [as_rank(number, 2, command) for number in (1, 0)] == [0, 0]
    assert results(tmp_path / "a") == results(tmp_path / "b") != {}


def test_a_launcher_that_did_not_start_the_command_is_named(alone, capsys, monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    command = arguments("germination", alone / "images", alone / "unlaunched")
    assert main([*command, "--launcher", "pytorch"]) == 2
    assert "torchrun" in capsys.readouterr().err


@pytest.mark.heavy
def test_torchrun_gives_the_tables_of_one_process(alone):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = arguments("germination", alone / "images", alone / "launched")
    options = "--tables-only", "--launcher", "pytorch"
    run = subprocess.run([*launch, "-m", "mmspore", *command, *options], capture_output=True)
    for name in ("spores.csv", "images.csv", "replicates.csv", "treatments.csv"):
        assert (alone / "launched" / name).exists(), run.stderr.decode()
        assert (alone / "launched" / name).read_bytes() == (alone / "alone" / name).read_bytes()
