"""The GPU's training path, on a CPU: a stand-in for CUDA graphs replays recorded operations."""

import copy
import multiprocessing
import random
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from mmdet.models.layers import ExpMomentumEMA
from mmengine.optim import build_optim_wrapper
from mmengine.optim.optimizer import amp_optimizer_wrapper
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mmspore.datasets.base import SharedImageCache
from mmspore.engine.analysis.complexity import spec_without_data, untrained_model
from mmspore.engine.config.files import read_config
from mmspore.engine.optimizers.wrappers import FusedEMA, quicken
from mmspore.engine.runner import cuda_graphs
from mmspore.engine.runner.step_runner import Readings, accelerated


class Graph(TorchDispatchMode):
    """As in CUDA, a replay runs no Python, and writes to the memory that it wrote before."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, op, types, args=(), named=None):
        result = op(*args, **(named or {}))
        if not op.is_view:
            memory = tree_map_only(torch.Tensor, lambda t: t.data, (args, named or {}, result))
            self.calls.append((op, *memory))
        return result

    def pool(self):
        return None

    def replay(self):
        self.replays += 1
        for op, args, named, result in self.calls:
            for old, new in zip(tree_leaves(result), tree_leaves(op(*args, **named)), strict=True):
                if old is not None:
                    old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    made = []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: made.append(Graph()) or made[-1])
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *pool, **options: graph)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    for name in ("Stream", "current_stream", "synchronize", "set_sync_debug_mode"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    return made


def build(config, options=None):
    cfg = read_config(config, options)
    if "variant" in cfg.model.backbone:
        for part in (cfg.model.backbone, cfg.model.neck, cfg.model.bbox_head):
            part.variant = dict(version=8, depth=0.33, width=0.125, cap=1024)
    return cfg, untrained_model(cfg, spec_without_data(cfg)).train().requires_grad_()


def batch(side=64):
    corners = torch.rand(2, 3, 2) * 30
    return dict(
        images=torch.randint(256, (2, side, side, 3), dtype=torch.uint8),
        boxes=torch.cat([corners, corners + 25], 2),
        labels=torch.randint(2, (2, 3)),
        valid=torch.ones(2, 3, dtype=torch.bool),
    )


def learn(model, wrapper, sides):
    wrapper = build_optim_wrapper(model, wrapper)
    for step, side in enumerate(sides):
        torch.manual_seed(step)
        model.train_step(batch(side), wrapper)
    return model.state_dict()


def test_replays_and_merged_groups_learn_what_plain_steps_do(graphs):
    cfg, model = build("fusarium/yolov8s.py", {"optim_wrapper.accumulative_counts": 2})
    wrapper, sides = cfg.optim_wrapper, [64, 64, 64, 96, 64, 64]
    with accelerated(model, None, cuda_graph=True, compiled=False):
        expected = learn(copy.deepcopy(model), wrapper, sides)  # the copy keeps to itself
        assert not graphs
        learned = learn(model, quicken(wrapper, scale_loss=False), sides)
    assert [graph.replays for graph in graphs] == [6, 6]  # the check, and all but the odd size
    torch.testing.assert_close(learned, expected, atol=1e-4, rtol=1e-3)


def test_a_keypoint_model_replays_its_backbone_and_leaves_its_head(graphs):
    _, model = build("compact_keypoints.py")
    plain, crops = copy.deepcopy(model), torch.rand(2, 2, 3, 32, 32)
    with accelerated(model, None, cuda_graph=True, compiled=False):
        for each in (model, plain):
            # The second pass comes before the first one's backward, and must not be replayed.
            sum(each.extract_feat(crop)[0].square().mean() for crop in crops).backward()
    assert graphs[0].replays == 2
    gradients = [[weight.grad for weight in each.parameters()] for each in (model, plain)]
    torch.testing.assert_close(*gradients)
    assert all(weight.grad is None for weight in model.head.parameters())


class Odd(nn.Linear):
    def __init__(self, factor):
        super().__init__(2, 2)
        self.factor = factor

    def forward(self, x):
        return super().forward(x) * self.factor(x)


@pytest.mark.parametrize(
    ("factor", "known", "reason"),
    [
        (lambda x: 1, False, "modules of your own"),
        (lambda x: random.random(), True, "not do the same on every pass"),
        (lambda x: x.sum().item(), True, "through the host"),
    ],
)
def test_what_a_replay_would_freeze_is_run_plainly(factor, known, reason, graphs, caplog, request):
    if known:
        packages = cuda_graphs.KNOWN_PACKAGES | {Odd.__module__.partition(".")[0]}
        request.getfixturevalue("monkeypatch").setattr(cuda_graphs, "KNOWN_PACKAGES", packages)
    assert cuda_graphs.GraphedNetwork(Odd(factor))(torch.ones(3, 2)).requires_grad
    assert not graphs
    assert reason in caplog.text


def test_a_replay_that_differs_is_dropped(graphs, monkeypatch, caplog):
    monkeypatch.setattr(Graph, "replay", lambda self: self.calls[-1][-1].zero_())
    network, inputs = nn.Linear(2, 2), torch.ones(3, 2)
    torch.testing.assert_close(cuda_graphs.GraphedNetwork(network)(inputs), network(inputs))
    assert "differs from a plain pass" in caplog.text


@pytest.mark.parametrize("config", ["fusarium/yolov8s.py", "compact_detector.py"])
def test_a_step_never_waits_for_the_device(config):
    """Reading a tensor on the meta device raises. Blocking copies to it are listed."""
    blocking = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), named=None):
            if function.__name__ == "new_tensor" or (
                function is torch.tensor and "device" in named
            ):
                blocking.append(args)
            return function(*args, **(named or {}))

    cfg, model = build(config, {"optim_wrapper.accumulative_counts": 1})
    cfg.optim_wrapper.optimizer = dict(type="SGD", lr=0.1, weight_decay=0.1)
    cfg.optim_wrapper.clip_grad.foreach = False
    wrapper = build_optim_wrapper(model.to("meta"), quicken(cfg.optim_wrapper, scale_loss=False))
    with Watch():
        model.train_step(batch(), wrapper)
    assert wrapper.readings["grad_norm"].is_meta
    assert not blocking


def test_half_precision_stays_within_the_network():
    _, model = build("fusarium/yolov8s.py")
    seen = []
    model.neck.register_forward_hook(lambda _, given, maps: seen.append(maps[0].dtype))
    data = model.data_preprocessor(batch())
    with accelerated(model, torch.bfloat16, cuda_graph=False, compiled=False):
        half = model(**data, mode="loss")
        model.eval()(**data)
    torch.testing.assert_close(half, model.train()(**data, mode="loss"), rtol=0.1, atol=0)
    assert seen == [torch.bfloat16, torch.float32, torch.float32]


@pytest.mark.parametrize("optimizer", [dict(type="AdamW"), dict(type="mmspore.Muon", fused=True)])
def test_a_step_that_overflows_in_float16_is_skipped(optimizer, monkeypatch):
    monkeypatch.setattr(amp_optimizer_wrapper, "is_cuda_available", lambda: True)
    monkeypatch.setattr(amp_optimizer_wrapper, "GradScaler", lambda: torch.amp.GradScaler("cpu"))
    model = nn.Linear(8, 8)
    settings = dict(optimizer=optimizer, clip_grad=dict(max_norm=1))
    wrapper, before = build_optim_wrapper(model, quicken(settings, True)), model.weight.clone()
    wrapper.update_params(model.weight.sum() * 1e36)
    assert torch.equal(model.weight, before)
    wrapper.update_params(model.weight.sum())
    assert (model.weight < before).all()


def test_losses_come_from_a_gpu_a_step_late(monkeypatch):
    events = [Mock() for _ in range(3)]
    monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    torch.cuda.current_stream().record_event.side_effect = events
    readings = Readings()
    losses = [Mock(is_cuda=True, detach=torch.tensor(step).detach) for step in range(3)]
    assert [readings.fetch(dict(loss=loss))["loss"] for loss in losses] == [0, 0, 1]
    assert [event.synchronize.called for event in events] == [True, True, False]


def test_the_fused_average_is_mmdetections():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    options = dict(momentum=0.1, gamma=4, interval=2, update_buffers=True)
    ours, theirs = FusedEMA(model, **options), ExpMomentumEMA(model, **options)
    for _ in range(7):
        nn.init.normal_(model[0].weight)
        model(torch.rand(4, 3))
        ours.update_parameters(model), theirs.update_parameters(model)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_workers_share_one_bounded_cache():
    cache = SharedImageCache(2500, multiprocessing)
    other = copy.copy(cache)  # as a worker has it: the same memory, and an index of its own
    other._images = {}
    images = np.random.default_rng(0).integers(256, size=(3, 10, 30, 3), dtype=np.uint8)
    for key, image in enumerate(images):
        cache.get(key, image.copy)
    decode = Mock(return_value=images[2])
    np.testing.assert_array_equal([other.get(key, decode) for key in (2, 1, 0)], images[::-1])
    assert decode.call_count == 1  # only two fit


@pytest.mark.slow
def test_a_compiled_network_learns_what_a_plain_one_does():
    _, model = build("compact_detector.py")
    wrapper, graphs = dict(optimizer=dict(type="SGD", lr=1e-3)), []
    expected = learn(copy.deepcopy(model), wrapper, [64, 64])
    backend = dict(backend=lambda graph, inputs: graphs.append(graph) or graph)
    with accelerated(model, None, cuda_graph=True, compiled=backend):
        torch.testing.assert_close(learn(model, wrapper, [64, 64]), expected)
    assert len(graphs) == 1
