"""The labels of a batch, padded so that nothing has to loop over its images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class BoxTargets(NamedTuple):
    # (B, M, 4) x0, y0, x1, y1 in input pixels; M >= 1. Boxes that are not valid may hold anything
    # finite.
    boxes: Tensor
    # (B, M) class indices.
    labels: Tensor
    # (B, M) False for padding, and for objects that augmentation moved out of view.
    valid: Tensor
    # (B,) True where only some of an image's objects are marked. None if that holds for none.
    partial: Tensor | None = None

    @classmethod
    def from_samples(cls, samples: Sequence[Any]) -> "BoxTargets":
        """Of MMDetection's `DetDataSample`s."""
        truths = [sample.gt_instances for sample in samples]
        boxes = [getattr(truth.bboxes, "tensor", truth.bboxes) for truth in truths]
        labels = [truth.labels for truth in truths]
        valid = [torch.ones_like(each, dtype=torch.bool) for each in labels]

        def padded(parts: list[Tensor]) -> Tensor:
            one_slot = parts[0].new_zeros(1, *parts[0].shape[1:])
            return pad_sequence([one_slot, *parts], batch_first=True)[1:]

        return cls(padded(boxes), padded(labels), padded(valid))

    def known_cells(self, maps: Sequence[Tensor], strides: Sequence[int]) -> Tensor | float:
        """(B, K) 1 for the cells of `maps` that may learn to be background, and 0 for the rest.

        In a partly marked image, only the middle half of a marked box holds no other object.
        """
        if self.partial is None:
            return 1.0
        low, high = self.boxes[..., None].split(2, dim=2)
        middles, reach = (low + high) / 2, (high - low) / 4
        levels = []
        for level, stride in zip(maps, strides, strict=True):
            height, width = level.shape[2:]
            places = (torch.arange(max(height, width), device=level.device) + 0.5) * stride
            near = ((places - middles).abs() < reach) & self.valid[..., None, None]
            across, down = near.float().unbind(2)
            levels.append((down[..., :height].mT @ across[..., :width]).flatten(1) > 0)
        return (torch.cat(levels, 1) | ~self.partial[:, None]).float()


class TwinTargets(BoxTargets):
    """The second half of the batch shows the same objects as the first, in the same order."""
