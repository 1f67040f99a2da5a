"""Taking channels out of a network, and refitting what is left to do their work."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmspore.errors import UserError

# Added to the inputs' variances, as a share of their mean, so that refitted weights stay small.
RIDGE = 0.01


def narrow(
    network: nn.Module, widths: Mapping[str, int], run: Callable[[], object] | None = None
) -> None:
    """Leave each convolution named in `widths` that many output channels.

    Its output must reach only the next dense convolution, through the norms and depthwise layers
    that are registered between them. Given `run`, which passes images through the network, the
    channels that stay are those that matter most. Otherwise they are the first.
    """
    for name, width in widths.items():
        source, *between, reader = _chain(network, name)
        if not 0 < width <= source.out_channels:
            raise UserError(f"narrow_to: {name} has {source.out_channels} channels, not {width}")
        if run and width < source.out_channels:
            kept, weight = _refit(reader.weight.detach(), _input_covariance(reader, run), width)
        else:
            kept, weight = torch.arange(width), reader.weight.detach()[:, :width]
        for layer in (source, *between):
            _keep_outputs(layer, kept)
        reader.weight.data, reader.in_channels = weight.contiguous(), width


def _chain(network: nn.Module, name: str) -> list[nn.Module]:
    layers = {n: m for n, m in network.named_modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)}
    dense = [n for n, layer in layers.items() if getattr(layer, "groups", 0) == 1]
    if name not in dense[:-1]:
        raise UserError(
            f"narrow_to: {name} is not one of this backbone's convolutions, such as {dense[0]}.\n"
            "Name its own, or set narrow_to=None."
        )
    first, last = (list(layers).index(n) for n in (name, dense[dense.index(name) + 1]))
    return list(layers.values())[first : last + 1]


def _keep_outputs(layer: nn.Module, kept: Tensor) -> None:
    for values in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
        if values.ndim:
            values.data = values.data[kept]
    if isinstance(layer, nn.BatchNorm2d):
        layer.num_features = len(kept)
        return
    layer.out_channels = len(kept)
    if layer.groups > 1:
        layer.groups = layer.in_channels = len(kept)


def _input_covariance(conv: nn.Conv2d, run: Callable[[], object]) -> Tensor:
    """(C k², C k²), of the patches that `conv` reads. The norm after it makes up for their mean."""
    covariances = []

    def note(_: nn.Module, inputs: tuple[Tensor]) -> None:
        patches = F.unfold(inputs[0], conv.kernel_size, conv.dilation, stride=conv.stride)
        covariances.append(patches.transpose(0, 1).flatten(1).cov())

    with conv.register_forward_pre_hook(note), torch.no_grad():
        run()
    return torch.stack(covariances).mean(0)


def _refit(weight: Tensor, covariance: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """The input channels to keep, and the least-squares weights on them.

    Optimal Brain Surgeon (Hassibi and Stork, 1993), a whole channel at a time.
    """
    rows, taps = weight.flatten(1).double(), weight[0, 0].numel()
    ridge = RIDGE * covariance.diagonal().mean().clamp(min=1e-12) * torch.eye(len(covariance))
    covariance = (covariance + ridge).double()
    # The norm that follows gives every output the same say.
    spread = ((rows @ covariance) * rows).sum(1, keepdim=True).sqrt().clamp(min=1e-12)
    rows, inverse = rows / spread, covariance.inverse()
    columns = torch.arange(len(covariance)).view(-1, taps)
    while len(columns) > width:
        blocks = inverse[columns[:, :, None], columns[:, None]].inverse()
        losses = torch.einsum("oci,cij,ocj->c", rows[:, columns], blocks, rows[:, columns])
        least = int(losses.argmin())
        update = blocks[least] @ inverse[columns[least]]
        rows = rows - rows[:, columns[least]] @ update
        inverse = inverse - inverse[:, columns[least]] @ update
        columns = torch.cat([columns[:least], columns[least + 1 :]])
    refitted = (rows * spread)[:, columns].view(len(weight), width, *weight.shape[2:])
    return columns[:, 0] // taps, refitted.to(weight.dtype)
