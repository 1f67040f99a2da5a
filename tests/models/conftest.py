import io
import os
import warnings
from functools import cache
from pathlib import Path

import onnxruntime
import pytest
import torch

from mmspore.models.targets import BoxTargets
from mmspore.registry import MODELS
from mmspore.simulation.sets import write_simulated


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def configs():
    return Path(__file__).parents[2] / "configs"


@pytest.fixture(scope="session")
def count_parameters():
    def count(config):
        with torch.device("meta"):
            return sum(weights.numel() for weights in MODELS.build(config).parameters())

    return count


@pytest.fixture(scope="session")
def yolo_config():
    def config(variant, classes=80, strides=(8, 16, 32), **backbone):
        return dict(
            type="mmspore.DenseDetector",
            backbone=dict(type="mmspore.YOLOBackbone", variant=variant, **backbone),
            neck=dict(type="mmspore.YOLONeck", variant=variant, strides=strides),
            bbox_head=dict(
                type="mmspore.YOLOHead", variant=variant, strides=strides, num_classes=classes
            ),
        )

    return config


@pytest.fixture(scope="session")
def random_targets():
    def draw(batch, count, height, width, sides=(4, 60)):
        centres = torch.rand(batch, count, 2) * torch.tensor([width, height])
        halves = torch.empty(batch, count, 2).uniform_(*sides) / 2
        boxes = torch.cat([centres - halves, centres + halves], -1)
        valid = torch.rand(batch, count) < 0.8
        return BoxTargets(boxes, torch.randint(2, (batch, count)), valid)

    return draw


class Traced(torch.nn.Module):
    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, inputs):
        return self.call(inputs)


@pytest.fixture(scope="session")
def assert_exports():
    """Traces `call` on one shape, and compares ONNX Runtime with PyTorch on another."""

    def check(model, call, traced_on, checked_on):
        # Fresh statistics would let the signal die out, and any export would match.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        with torch.no_grad():
            model.train()
            call(torch.rand(checked_on))
        traced, file = Traced(model, call).eval(), io.BytesIO()
        changing = [axis for axis in range(4) if traced_on[axis] != checked_on[axis]]
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                traced,
                torch.rand(traced_on),
                file,
                dynamo=False,
                opset_version=17,
                input_names=["inputs"],
                dynamic_axes=dict(inputs=changing),
            )
        inputs = torch.rand(checked_on)
        results = onnxruntime.InferenceSession(file.getvalue()).run(
            None, {"inputs": inputs.numpy()}
        )
        with torch.no_grad():
            for result, expected in zip(results, traced(inputs), strict=True):
                tolerance = 2e-3 * float(expected.abs().max())
                torch.testing.assert_close(torch.tensor(result), expected, rtol=0, atol=tolerance)

    return check


@pytest.fixture(scope="session")
def peer_weights():
    """Ultralytics' YOLO11n trained on the pollen set, which is not part of the repository."""
    path = os.environ.get("MMSPORE_PEER_WEIGHTS")
    if not path:
        pytest.skip("MMSPORE_PEER_WEIGHTS does not name the Ultralytics checkpoint")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def small_fields(tmp_path_factory):
    """Simulated fields: unless told otherwise, ten of 128 × 128, with eight for training."""

    @cache
    def draw(**options):
        folder = tmp_path_factory.mktemp("fields") / "fusarium"
        options = dict(images=10, size=(128, 128), diameter=36, spores=3, rate=60) | options
        write_simulated("fusarium", folder, seed=0, **options)
        return folder

    return draw
