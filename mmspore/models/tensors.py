"""Small operations whose usual forms stall a GPU, lose precision on it, or export badly."""

from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor

_EPS = 1e-6


def full_precision(like: Tensor) -> AbstractContextManager:
    """Suspends autocast: half precision cannot hold a coordinate to a fraction of a pixel."""
    return nullcontext() if like.is_meta else torch.autocast(like.device.type, enabled=False)


def constant(like: Tensor, values: list) -> Tensor:
    """`like.new_tensor(values)`, whose blocking copy would wait for every queued kernel.

    Only CUDA takes its own copy of a temporary before it returns.
    """
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=like.is_cuda)


def normalise(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """(images - mean) / std, of (B, 3, H, W), as an operation that takes one pass once exported."""
    mean, variance = (each.flatten() * images.new_ones(3) for each in (mean, std**2))
    return F.batch_norm(images, mean, variance)


def aligned_iou(first: Tensor, second: Tensor, generalised: bool = False) -> Tensor:
    """IoU or GIoU of (..., 4) boxes that broadcast. MMDetection's and torchvision's both wait."""
    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    shared = _area((torch.minimum(high, other_high) - torch.maximum(low, other_low)).clamp(min=0))
    union = (_area(high - low) + _area(other_high - other_low) - shared).clamp(min=_EPS)
    if not generalised:
        return shared / union
    hull = _area(torch.maximum(high, other_high) - torch.minimum(low, other_low)).clamp(min=_EPS)
    return shared / union - (hull - union) / hull


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]  # the gradient of `prod` counts zeros on the host
