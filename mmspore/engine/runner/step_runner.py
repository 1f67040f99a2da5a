"""Quicker training steps: half precision, replayed graphs, and no waiting for a GPU."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from mmpose.models import TopdownPoseEstimator
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from mmspore.models.detectors.dense import DenseDetector
from mmspore.models.detectors.germling import GermlingDetector

from .cuda_graphs import GraphedNetwork

log = logging.getLogger(__name__)


def fixed_part(model: nn.Module) -> str | None:
    """The method that maps a batch of one shape to tensors. A stock detector has none."""
    if isinstance(model, DenseDetector | GermlingDetector):
        return "run_network"
    return "extract_feat" if isinstance(model, TopdownPoseEstimator) else None


def half_precision(amp: bool | None, cpu_amp: bool = False) -> torch.dtype | None:
    """The type that this device has hardware for. bfloat16 needs no loss scaling."""
    if amp is False:
        return None
    if not torch.cuda.is_available():
        # Older releases of PyTorch cannot say, and bfloat16 is slow where it is emulated.
        abilities: Mapping = getattr(torch.cpu, "get_capabilities", dict)()
        return torch.bfloat16 if cpu_amp and abilities.get("avx512_bf16") else None
    generation = torch.cuda.get_device_capability()[0]
    if generation >= 8:
        return torch.bfloat16
    return torch.float16 if amp or generation == 7 else None


@contextmanager
def accelerated(
    model: nn.Module, dtype: torch.dtype | None, cuda_graph: bool, compiled: bool | Mapping
) -> Iterator[None]:
    """While it trains, the model's fixed part runs in `dtype`, compiled or else replayed."""
    name = fixed_part(model)
    if name is None or not (dtype or cuda_graph or compiled):
        yield
        return
    plain = getattr(type(model), name)
    quick: Callable = _MixedPrecision(model, plain, dtype)
    if compiled:
        quick = torch.compile(quick, **({} if compiled is True else compiled))
    elif cuda_graph and not isinstance(model, GermlingDetector):  # a graph has one input
        quick = GraphedNetwork(quick)
    log.info("The network trains in %s", dtype or torch.float32)

    def run(self: nn.Module, *inputs: Tensor) -> Any:
        # A copy of the model, such as its moving average, must use its own weights.
        return quick(*inputs) if self is model and self.training else plain(self, *inputs)

    setattr(model, name, MethodType(run, model))
    try:
        yield
    finally:
        delattr(model, name)


class _MixedPrecision(nn.Module):
    def __init__(self, model: nn.Module, method: Callable, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.model, self.method, self.dtype = model, method, dtype

    def forward(self, inputs: Tensor, *more: Tensor) -> Any:
        # A cached cast would be missing from a graph, which would then replay stale weights.
        with torch.autocast(inputs.device.type, self.dtype, bool(self.dtype), cache_enabled=False):
            outputs = self.method(self.model, inputs, *more)
        return tree_map_only(Tensor, lambda output: output.float(), outputs)


class Readings:
    """Brings a step's losses to the host. From a GPU they come a step late, so it never idles."""

    def __init__(self) -> None:
        self._under_way: tuple[dict[str, Tensor], Any] | None = None

    def fetch(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if not values["loss"].is_cuda:
            return dict(values)
        copies = {key: value.detach().to("cpu", non_blocking=True) for key, value in values.items()}
        latest = copies, torch.cuda.current_stream().record_event()
        (copies, arrival), self._under_way = self._under_way or latest, latest
        arrival.synchronize()
        return copies
