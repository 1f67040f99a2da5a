from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mmspore.apis.export import export
from mmspore.engine.analysis.complexity import spec_without_data, untrained_model
from mmspore.engine.checkpoint.files import Checkpoint
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.config.files import read_config
from mmspore.engine.deploy.exports import as_onnx
from mmspore.engine.deploy.runtimes import TorchRuntime, Uint8Network
from mmspore.errors import UserError
from mmspore.inference.runtime import OnnxRuntime

HEADLINE = ["efficientdet_d0", "uniformer_cgs", "botrytis_yolo11l", "rice_svbdete"]


class HostWaits(TorchDispatchMode):
    """The operators that read from the device or copy to it, and so rule out a CUDA graph."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names |= {str(operator).split(".")[1]} & {
            "_local_scalar_dense",
            "nonzero",
            "lift_fresh",
        }
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize(
    "config",
    [
        "compact_detector",
        "compact_keypoints",
        *(pytest.param(name, marks=pytest.mark.slow) for name in HEADLINE),
    ],
)
def test_each_config_exports_with_pytorchs_outputs_and_suits_a_graph(config):
    torch.manual_seed(0)
    cfg = read_config(f"{config}.py")
    spec = spec_without_data(cfg)
    model = untrained_model(cfg, spec)
    size = (256, 384) if spec.task == "detection" else spec.input_size
    batch = np.random.default_rng(1).integers(256, size=(2, *size, 3), dtype=np.uint8)
    # With fresh statistics the signal would die out, and any export would match.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
            module.weight.data.uniform_(0.3, 0.6)
    images = torch.tensor(batch)
    with torch.no_grad(), HostWaits() as waits:
        Uint8Network(model)(images)
    assert not waits.names
    Checkpoint(Path("m.pth"), model.state_dict(), spec, config=dict(model=cfg.model)).save()

    places, scores = OnnxRuntime(export("m.pth"))(batch).values()
    expected = TorchRuntime(model.eval(), spec)(batch)
    assert not np.allclose(places[0], places[1], atol=1e-3)
    np.testing.assert_allclose(places, expected["places"], atol=0.05)
    # A few cells tie for a peak.
    assert np.isclose(scores, expected["scores"], rtol=0.01, atol=1e-6).mean() > 0.995


def test_a_trace_that_holds_for_one_size_only_is_refused():
    runtime = open_runtime("pollen")
    runtime.model.neck.register_forward_hook(
        lambda _, __, maps: [maps[0] * int(maps[0].shape[2]) / 16]
    )
    with pytest.raises(UserError, match="differs from PyTorch's"):
        as_onnx(runtime, Path("m.pth"))
