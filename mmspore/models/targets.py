"""The labels of a batch, padded so that nothing has to loop over its images."""

from typing import NamedTuple

from torch import Tensor


class BoxTargets(NamedTuple):
    # (B, M, 4) x0, y0, x1, y1 in input pixels; M >= 1. Boxes that are not valid may hold anything
    # finite.
    boxes: Tensor
    # (B, M) class indices.
    labels: Tensor
    # (B, M) False for padding, and for objects that augmentation moved out of view.
    valid: Tensor


class TwinTargets(BoxTargets):
    """The second half of the batch shows the same objects as the first, in the same order."""
