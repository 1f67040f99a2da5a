"""Quicker training steps: half precision, replayed graphs, and no waiting for a GPU."""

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


def fixed_part(model: nn.Module) -> str | None:
    """The method that maps a batch of one shape to tensors. A stock detector has none."""
    if isinstance(model, DenseDetector | GermlingDetector):
        return "run_network"
    return "extract_feat" if isinstance(model, TopdownPoseEstimator) else None


@contextmanager
def accelerated(
    model: nn.Module,
    dtype: torch.dtype | None,
    cuda_graph: bool = False,
    compiled: bool | Mapping = False,
    training: bool = True,
) -> Iterator[None]:
    """While it trains, the model's fixed part runs in `dtype`, compiled or else replayed.

    Without `training`, that holds while it predicts, and leaves out the head: in 16 bits,
    neighbouring cells would tie for a peak.
    """
    name = fixed_part(model) or "extract_feat"
    if not training and hasattr(model, "extract_feat"):
        name = "extract_feat"
    if not (dtype or cuda_graph or compiled):
        yield
        return
    plain = getattr(type(model), name)
    quick: Callable = _MixedPrecision(model, plain, dtype)
    if compiled:
        quick = torch.compile(quick, **({} if compiled is True else compiled))
    elif cuda_graph and not isinstance(model, GermlingDetector):  # a graph has one input
        quick = GraphedNetwork(quick)

    def run(self: nn.Module, *inputs: Tensor) -> Any:
        # A copy of the model, such as its moving average, must use its own weights.
        return (
            quick(*inputs) if self is model and self.training == training else plain(self, *inputs)
        )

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
