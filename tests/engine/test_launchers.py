import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mmspore.apis.simulate import simulate
from mmspore.apis.test import test as score
from mmspore.engine.checkpoint.files import read_checkpoint

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the launchers are shell scripts")

# Starts two tasks on this machine, as Slurm would.
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
export SLURM_NTASKS=2 SLURM_NODELIST=localhost
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!
"""


@pytest.fixture
def launch(pytestconfig, tmp_path):
    def run(script, *arguments, srun=SRUN, **variables):
        Path("srun").write_text(srun)
        Path("srun").chmod(0o755)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        environment = os.environ | dict(
            PATH=f"{tmp_path}:{os.environ['PATH']}",
            PYTHON=sys.executable,
            MASTER_ADDR="127.0.0.1",
            PORT=str(port),
            GLOO_SOCKET_IFNAME=socket.if_indextoname(1),  # loopback
            CUDA_VISIBLE_DEVICES="",
            **variables,
        )
        command = [pytestconfig.rootpath / "tools" / script, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def five_to_validate():
    """Five images do not divide between two ranks, so one is measured twice."""
    simulate("fusarium", Path("many"), images=50, size=(192, 160), spores=3, rate=60)
    return "many"


def assert_scored_as_by_one(figures, config, checkpoint):
    alone = score(config, checkpoint, split="val", work_dir="alone")
    assert alone["images"] == 5
    assert alone["AP50"] > 0.2
    assert figures == pytest.approx({key: alone[key] for key in figures}, abs=1e-4)


@pytest.mark.slow
def test_two_ranks_train_validate_and_test_as_one_would(tiny, five_to_validate, launch):
    options = ["--data", five_to_validate, "--load-from", "fusarium", "--work-dir", "my run"]
    options += ["--diameter", "64", "--cfg-options", "optim_wrapper.optimizer.lr=1e-4"]
    launch("dist_train.sh", tiny, "2", *options)
    assert "GPU number: 2" in next(Path("my run").glob("*/*[0-9].log")).read_text()
    best = "my run/best.pth"
    validated = read_checkpoint(best).spec.metrics
    assert_scored_as_by_one(validated, tiny, best)

    options = ["--split", "val", "--out", "metrics.json"]
    for arguments in (["dist_test.sh", tiny, best, "2"], ["slurm_test.sh", "p", "j", tiny, best]):
        launch(*arguments, *options)
        figures = json.loads(Path("metrics.json").read_text())
        Path("metrics.json").unlink()
        assert_scored_as_by_one({k: v for k, v in figures.items() if type(v) is float}, tiny, best)


def test_slurm_gets_each_argument_whole(launch):
    echo = '#!/bin/bash\nprintf "%s\\n" "$@"\n'
    arguments = ["part", "my job", "a.py", "my run", "--cfg-options", "a=[1, 2]"]
    given = launch("slurm_train.sh", *arguments, srun=echo, GPUS="2").splitlines()
    assert {"--job-name=my job", "--gres=gpu:2", "--ntasks=2"} < {*given}
    assert given[-7:] == ["a.py", "--work-dir", *arguments[3:], "--launcher", "slurm"]
