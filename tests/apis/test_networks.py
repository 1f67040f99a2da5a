import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.deploy import runtime_choice as accelerating
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.errors import UserError
from mmspore.inference.runtime import OnnxRuntime
from mmspore.pipeline.networks import cache_folder, open_network
from mmspore.zoo import find_weights

BATCH = np.random.default_rng(0).integers(256, size=(1, 64, 96, 3), dtype=np.uint8)


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("MMSPORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    path = tmp_path / "best.pth"
    path.write_bytes(find_weights("pollen", ".pth").read_bytes())
    return path


def assert_runs_as_pytorch_does(checkpoint, kind=OnnxRuntime):
    runtime = open_network(checkpoint)
    assert isinstance(runtime, kind)
    np.testing.assert_allclose(
        runtime(BATCH)["places"], open_runtime(checkpoint)(BATCH)["places"], atol=0.01
    )


def test_a_later_run_needs_no_pytorch_and_sends_no_telemetry(checkpoint):
    assert_runs_as_pytorch_does(checkpoint)
    program = (
        "import os, sys, pathlib; from mmspore.pipeline.networks import open_network\n"
        "assert 'onnxruntime' not in sys.modules and os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "open_network(pathlib.Path(sys.argv[1]))\n"
        "assert 'torch' not in sys.modules"
    )
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    subprocess.run([sys.executable, "-c", program, checkpoint], check=True, env=environment)

    (kept,) = cache_folder().iterdir()
    kept.write_bytes(kept.read_bytes()[:1000])
    assert_runs_as_pytorch_does(checkpoint)
    checkpoint.write_bytes(find_weights("botrytis_boxes", ".pth").read_bytes())
    assert_runs_as_pytorch_does(checkpoint)


def test_a_cache_that_cannot_be_written_costs_only_time(checkpoint, monkeypatch):
    monkeypatch.setenv("MMSPORE_CACHE", str(checkpoint))
    assert_runs_as_pytorch_does(checkpoint)


def test_a_network_that_does_not_export_runs_in_pytorch(checkpoint, monkeypatch):
    def refuse(runtime, path):
        raise UserError("no such operator")

    monkeypatch.setattr(accelerating, "as_onnx", refuse)
    assert_runs_as_pytorch_does(checkpoint, TorchRuntime)
    assert not cache_folder().exists()
