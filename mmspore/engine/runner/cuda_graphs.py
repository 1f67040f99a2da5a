"""A network's forward and backward passes, replayed as two CUDA graphs.

`torch.cuda.make_graphed_callables` would not do. It hands autograd its own gradient buffers, which
the next replay overwrites while gradients accumulate; its warm-up moves BatchNorm's statistics;
and in PyTorch 2.6 a loader's pinning thread can break its capture.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from mmspore.models.tensors import full_precision

log = logging.getLogger(__name__)

KNOWN_PACKAGES = {"torch", "torchvision", "timm", "mmengine", "mmcv", "mmdet", "mmpose", "mmspore"}
# Of a replay against a plain pass. Half-precision sums differ by their order.
TOLERANCE = 0.05


class GraphedNetwork:
    """Calls `network`, by replay where that is shown to give the same outputs and gradients."""

    def __init__(self, network: nn.Module) -> None:
        self.network, self.modules = network, list(network.modules())
        self.recording: Recording | None = None
        self._recorded_for: list | None = None

    def __call__(self, inputs: Tensor) -> Any:
        conditions = self._conditions(inputs)
        if self._recorded_for is None:
            self._recorded_for = conditions
            try:
                with _rehearsal(self.network), full_precision(inputs):
                    self.recording = Recording(self.network, inputs)
                log.info("The network runs as a CUDA graph")
            except RuntimeError as error:
                log.warning("No CUDA graph (cuda_graph=False skips the attempt): %s", error)
        recording = self.recording
        if recording is None or recording.awaits_backward or conditions != self._recorded_for:
            return self.network(inputs)
        outputs = _Replay.apply(recording, inputs, *recording.weights)
        return tree_unflatten(list(outputs), recording.layout)

    def _conditions(self, inputs: Tensor) -> list:
        """What a recording takes as fixed, and hooks or batches may yet change."""
        conditions: list = [inputs.shape, inputs.dtype, torch.is_grad_enabled()]
        for module in self.modules:
            conditions.append(module.training)
            for weight in module._parameters.values():  # `parameters()` takes milliseconds
                if weight is not None:
                    conditions += weight.data_ptr(), weight.requires_grad
        return conditions


class Recording:
    """The two graphs and the tensors that they read and write. Raises RuntimeError if unfit."""

    outputs: list[Tensor]
    # Of `weights`, end to end.
    gradients: Tensor

    def __init__(self, network: nn.Module, inputs: Tensor) -> None:
        synchronised = any(isinstance(module, nn.SyncBatchNorm) for module in network.modules())
        if synchronised or has_users_code(network):
            raise RuntimeError("SyncBatchNorm and modules of your own are never replayed")
        self.network, self.inputs, self.awaits_backward = network, inputs.clone(), False
        self._forward()  # cuDNN chooses its kernels here
        self.output_gradients = [1e-3 * torch.randn_like(output) for output in self.outputs]
        self._backward()
        if list_operations(network, inputs) != list_operations(network, inputs):
            raise RuntimeError("the network does not do the same on every pass")

        torch.manual_seed(0)
        with waiting_forbidden():
            self._forward()
            self._backward()
        expected = [*self.outputs, self.gradients]

        self.forward_graph, self.backward_graph = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        options = dict(stream=torch.cuda.current_stream(), capture_error_mode="thread_local")
        with torch.cuda.graph(self.forward_graph, **options):
            self._forward()
        with torch.cuda.graph(self.backward_graph, self.forward_graph.pool(), **options):
            self._backward()

        torch.manual_seed(0)
        self.forward_graph.replay()
        self.backward_graph.replay()
        for replayed, plain in zip([*self.outputs, self.gradients], expected, strict=True):
            if not (replayed - plain).norm() <= TOLERANCE * plain.norm():
                raise RuntimeError("a replay differs from a plain pass")

    def _forward(self) -> None:
        # Stand-ins share the weights' memory, but not their hooks, which DDP ties to its stream.
        self._stand_ins = {
            name: weight.detach().requires_grad_()
            for name, weight in self.network.named_parameters()
            if weight.requires_grad
        }
        outputs = torch.func.functional_call(self.network, self._stand_ins, (self.inputs,))
        self.outputs, self.layout = tree_flatten(outputs)
        if not all(isinstance(output, Tensor) and output.requires_grad for output in self.outputs):
            raise RuntimeError("not every output of the network is trained")

    def _backward(self) -> None:
        gradients = torch.autograd.grad(
            self.outputs, list(self._stand_ins.values()), self.output_gradients, allow_unused=True
        )
        used = {n: g for n, g in zip(self._stand_ins, gradients, strict=True) if g is not None}
        self.weights = [self.network.get_parameter(name) for name in used]
        self.gradients = torch.cat([gradient.flatten() for gradient in used.values()])
        self.outputs = [output.detach() for output in self.outputs]


class _Replay(torch.autograd.Function):
    """Hands out copies only, since autograd may keep what it is given."""

    @staticmethod
    def forward(
        ctx: Any, recording: Recording, inputs: Tensor, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.recording, recording.awaits_backward = recording, True
        recording.inputs.copy_(inputs)
        recording.forward_graph.replay()
        return tuple(output.clone() for output in recording.outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        recording = ctx.recording
        if not recording.awaits_backward:
            raise RuntimeError("two backward passes through one forward need cuda_graph=False")
        recording.awaits_backward = False
        for recorded, given in zip(recording.output_gradients, output_gradients, strict=True):
            recorded.copy_(given)
        recording.backward_graph.replay()
        weights = recording.weights
        parts = recording.gradients.clone().split([weight.numel() for weight in weights])
        return None, None, *map(Tensor.view_as, parts, weights)


def list_operations(network: nn.Module, inputs: Tensor) -> list[str]:
    """A forward pass as its operations and their settings. Raises if it needs the host."""
    operations = []

    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), named: Any = None) -> Any:
            leaves = tree_leaves((args, named))
            devices = {leaf.device for leaf in leaves if isinstance(leaf, Tensor) and leaf.ndim}
            if devices - {inputs.device} or torch.Tag.data_dependent_output in op.tags:
                raise RuntimeError(f"the network passes values through the host, in {op}")
            operations.append(f"{op} {[leaf for leaf in leaves if not isinstance(leaf, Tensor)]}")
            return op(*args, **(named or {}))

    with torch.no_grad(), Listing():
        network(inputs)
    return operations


def has_users_code(model: nn.Module) -> bool:
    """Such code may draw, count or branch in Python, which a replay or a trace would freeze."""
    packages = {type(module).__module__.partition(".")[0] for module in model.modules()}
    return not packages <= KNOWN_PACKAGES


@contextmanager
def _rehearsal(network: nn.Module) -> Iterator[None]:
    """Passes that leave the buffers as they were, on the side stream that capture requires."""
    buffers = [(buffer, buffer.clone()) for buffer in network.buffers()]
    cudnn, side = torch.backends.cudnn, torch.cuda.Stream()
    # Tuning stays off elsewhere: validation would pay for it at every new shape.
    benchmark, cudnn.benchmark = cudnn.benchmark, not cudnn.deterministic
    torch.cuda.synchronize()
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        torch.cuda.synchronize()
        cudnn.benchmark = benchmark
        for buffer, before in buffers:
            buffer.copy_(before)


@contextmanager
def waiting_forbidden() -> Iterator[None]:
    """Makes a wait for the device a plain error now. During a capture, it would spoil CUDA."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
