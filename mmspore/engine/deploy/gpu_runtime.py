"""Measuring on a GPU: joined batches under autocast or, on request, CUDA graphs."""

import logging
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmspore.engine.runner.cuda_graphs import waiting_forbidden
from mmspore.engine.runner.step_runner import accelerated
from mmspore.inference.batching import Batcher
from mmspore.inference.runtime import Outputs
from mmspore.inference.spec import ModelSpec
from mmspore.upstream.devices import half_precision

from .runtimes import ONE_AT_A_TIME, Uint8Network, named_arrays

log = logging.getLogger(__name__)

Tensors = tuple[Tensor, Tensor]

# A batch has a pixel for each 4 kB of the card's memory: 5 images of 640 × 640 on 8 GB.
_BYTES_A_PIXEL = 4096
# Capturing costs a few plain passes, so it waits for a shape that keeps coming.
_PLAIN_PASSES = 2
_MOST_GRAPHS = 32


class GpuRuntime:
    """An exportable model, which moves to `device`. `memory` is the device's, in bytes.

    Its backbone and neck run in `dtype`.
    """

    def __init__(
        self,
        model: nn.Module,
        spec: ModelSpec,
        device: torch.device,
        memory: int,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.spec, self._device, self._dtype = spec, device, dtype
        self._full = Uint8Network(model).eval().to(device, memory_format=torch.channels_last)
        self._batcher = Batcher(self._run, memory // _BYTES_A_PIXEL)

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        return self._batcher(batch)

    def _run(self, batch: np.ndarray) -> Outputs:
        precision = accelerated(self._full.model, self._dtype, training=False)
        with ONE_AT_A_TIME, torch.no_grad(), precision:
            return named_arrays(*self._full(torch.from_numpy(batch).to(self._device)))


class TunedGpuRuntime(GpuRuntime):
    """Replays CUDA graphs, in float16 for as long as that gives float32's results."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._network: nn.Module | None = None
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._graphs: dict[tuple[int, ...], _Graph] = {}
        self._capturable = True

    def _run(self, batch: np.ndarray) -> Outputs:
        with ONE_AT_A_TIME, torch.no_grad():
            images = torch.from_numpy(batch).to(self._device)
            if self._network is None:
                half = _in_half(self._full)
                self._network = half if _agrees(half, self._full, images) else self._full
            outputs = self._forward(images)
            if self._network is not self._full and not all(
                np.isfinite(o).all() for o in outputs.values()
            ):
                log.info("Half precision overflows on these images, so full precision takes over.")
                self._graphs, self._network = {}, self._full
                outputs = self._forward(images)
            return outputs

    def _forward(self, images: Tensor) -> Outputs:
        assert self._network is not None
        # Batches are padded to a power of two, so that a few graphs serve every size.
        count = len(images)
        shape = (1 << (count - 1).bit_length(), *images.shape[1:])
        self._seen[shape] += 1
        wanted = self._seen[shape] > _PLAIN_PASSES and shape not in self._graphs
        if wanted and self._capturable and len(self._graphs) < _MOST_GRAPHS:
            self._capture(images.new_zeros(shape))
        places, scores = self._graphs.get(shape, self._network)(images)
        # These copies are made before any other graph runs, so all graphs can share their memory.
        return named_arrays(places[:count], scores[:count])

    def _capture(self, images: Tensor) -> None:
        assert self._network is not None
        earlier = next(iter(self._graphs.values()), None)
        captured = capture(self._network, images, earlier and earlier.graph.pool())
        if captured is None:
            self._capturable = False
        else:
            self._graphs[tuple(images.shape)] = _Graph(images, *captured)


def on_card(model: nn.Module, spec: ModelSpec, device: torch.device, tuned: bool) -> GpuRuntime:
    """Unwatched, float16 could overflow, so a card without bfloat16 keeps to float32."""
    memory = torch.cuda.get_device_properties(device).total_memory
    if tuned:
        return TunedGpuRuntime(model, spec, device, memory)
    dtype = torch.bfloat16 if half_precision(None) is torch.bfloat16 else None
    return GpuRuntime(model, spec, device, memory, dtype)


class _Graph:
    """A replay reads and writes the very tensors that it was captured with."""

    def __init__(self, images: Tensor, graph: Any, outputs: Tensors) -> None:
        self._images, self.graph, self._outputs = images, graph, outputs

    def __call__(self, images: Tensor) -> Tensors:
        self._images[: len(images)] = images
        self.graph.replay()
        return self._outputs


def capture(
    network: Callable[[Tensor], Tensors], images: Tensor, pool: Any
) -> tuple[Any, Tensors] | None:
    """A CUDA graph of one pass, and its outputs. None if the pass makes the host wait."""
    with torch.cuda.device(images.device):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            network(images)
            # A capture that fails leaves CUDA in disorder, so the cause is looked for first.
            try:
                with waiting_forbidden():
                    network(images)
            except RuntimeError:
                return None
            finally:
                side.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            outputs = network(images)
        return graph, outputs


class _InHalf(nn.Module):
    """Takes and gives float32 maps. Its weights are cast once, not on every pass."""

    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part
        for layer in part.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
                layer.half()

    def forward(self, maps: Any) -> Any:
        device = (maps if isinstance(maps, Tensor) else maps[0]).device
        # Autocast's cache would keep tensors that belong to a graph.
        with torch.autocast(device.type, torch.float16, cache_enabled=False):
            maps = self.part(maps)
        return maps.float() if isinstance(maps, Tensor) else tuple(one.float() for one in maps)


def _in_half(network: Uint8Network) -> Uint8Network:
    """Heads stay as they are: in 16 bits, neighbouring cells would tie for a peak."""
    network = deepcopy(network)
    for name in ("backbone", "neck"):
        if (part := getattr(network.model, name, None)) is not None:
            setattr(network.model, name, _InHalf(part))
    return network


def _agrees(half: nn.Module, full: nn.Module, images: Tensor) -> bool:
    """Whether the best candidates typically move by under half a pixel and 0.01 in score."""
    try:
        found = half(images)
    except RuntimeError:  # A layer that does its own casting.
        return False
    expected = full(images)
    count = expected[0].shape[:2].numel()
    best = expected[1].reshape(count, -1).amax(1).topk(min(count, 32)).indices
    return all(
        (one - other).reshape(count, -1)[best].abs().amax(1).quantile(0.75) <= limit
        for one, other, limit in zip(found, expected, (0.5, 0.01), strict=True)
    )
