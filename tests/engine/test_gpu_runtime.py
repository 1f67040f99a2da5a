"""The GPU path's decisions, on the CPU. A stand-in replays into fixed tensors, as a graph does."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from mmspore.benchmark.latency import milliseconds
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.deploy import gpu_runtime
from mmspore.engine.deploy.gpu_runtime import TunedGpuRuntime
from mmspore.inference.keypoints import locate_keypoints
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels

CPU = torch.device("cpu")


@pytest.fixture
def captured(monkeypatch):
    shapes = []

    def capture(network, images, pool):
        outputs = [torch.full_like(output, torch.nan) for output in network(images)]
        shapes.append((len(images), pool))

        def replay():
            for output, values in zip(outputs, network(images), strict=True):
                output.copy_(values)

        return SimpleNamespace(replay=replay, pool=lambda: "shared"), tuple(outputs)

    monkeypatch.setattr(gpu_runtime, "capture", capture)
    return shapes


def pair(name, change=lambda model: None):
    plain, moved = open_runtime(name), open_runtime(name)
    change(plain.model), change(moved.model)
    return plain, TunedGpuRuntime(moved.model, moved.spec, CPU, 2**30)


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize("tuned", [False, True])
def test_graphs_are_for_a_config_that_asks(captured, tuned, monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=2**30)
    )
    monkeypatch.setattr(gpu_runtime, "half_precision", lambda _: torch.bfloat16)
    plain, moved = open_runtime("pollen"), open_runtime("pollen")
    runtime = gpu_runtime.on_card(moved.model, moved.spec, CPU, tuned)
    for _ in range(3):
        moves = abs(runtime(noise(1))["places"] - plain(noise(1))["places"])
    assert bool(captured) == tuned
    assert tuned or 0 < np.median(moves) < 0.5


def test_shapes_that_keep_coming_are_replayed_and_give_their_own_results(captured):
    plain, runtime = pair("pollen")
    batches = [noise(count, seed) for seed, count in enumerate([3, 4, 4, 3, 1, 1, 1, 4])]
    results = [runtime(batch) for batch in batches]
    assert captured == [(4, None), (1, "shared")]
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_allclose(result["places"], plain(batch)["places"], atol=0.5)


def test_a_network_that_cannot_be_captured_is_tried_once(monkeypatch):
    attempts = []
    monkeypatch.setattr(gpu_runtime, "capture", lambda *given: attempts.append(given))
    plain, runtime = pair("pollen")
    for _ in range(5):
        np.testing.assert_allclose(runtime(noise(1))["places"], plain(noise(1))["places"], atol=0.5)
    assert len(attempts) == 1


def test_half_precision_places_points_as_full_precision_does(fields):
    plain, runtime = pair("fusarium_keypoints")
    field = read_labels(fields).fields[0]
    image, boxes = read_image(field.path), field.objects.boxes[field.objects.labels == 0][:2]
    found, expected = (locate_keypoints(each, image, boxes)[0] for each in (runtime, plain))
    assert 0 < np.abs(found - expected).max() < 0.1


class OverflowsOnBatches(nn.Module):
    def forward(self, maps):
        lost = torch.is_autocast_enabled("cpu") and len(maps[0]) > 1
        return [one * torch.inf if lost else one for one in maps]


@pytest.mark.parametrize("first", [1, 2])
def test_an_overflow_at_any_time_brings_back_full_precision(captured, first):
    def fragile(model):
        model.neck = nn.Sequential(model.neck, OverflowsOnBatches())

    plain, runtime = pair("pollen", fragile)
    for _ in range(3):
        runtime(noise(first))
    for count in (2, 1):
        np.testing.assert_allclose(
            runtime(noise(count))["places"], plain(noise(count))["places"], atol=1e-3
        )


@pytest.mark.slow
def test_the_latency_row_runs_the_papers_networks(monkeypatch):
    monkeypatch.setattr("mmspore.benchmark.latency._WARM_UP", 0)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=2**30)
    )
    assert milliseconds(CPU, images=1) > 0
