"""From a batch of uint8 crops to the input of a `DenseDetector`."""

from collections.abc import Sequence

import torch
from mmengine.model import BaseDataPreprocessor, stack_batch
from torch import nn

from mmspore.inference.views import PAD_GREY
from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import full_precision
from mmspore.registry import MODELS


@MODELS.register_module()
class BatchPreprocessor(BaseDataPreprocessor):
    """Augments whole batches on the device, then normalises. `mean` and `std` are RGB, 0-255.

    An augmentation maps images (B, 3, H, W) in 0-1 and `BoxTargets` to the same pair.
    MMDetection's own batches are padded to a multiple of `pad_size_divisor`.
    """

    def __init__(
        self,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (255, 255, 255),
        batch_augments: Sequence[dict] = (),
        pad_size_divisor: int = 1,
    ) -> None:
        super().__init__()
        self.pad_size_divisor = pad_size_divisor
        self.register_buffer("mean", torch.tensor(mean).float().view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).float().view(3, 1, 1), persistent=False)
        self.batch_augments = nn.ModuleList(MODELS.build(step) for step in batch_augments)

    def forward(self, data: dict, training: bool = False) -> dict:
        """`data` has `images` (B, H, W, 3) uint8 RGB and the tensors of `BoxTargets`, or else
        MMDetection's BGR `inputs` and `data_samples`."""
        self._non_blocking = self.mean.is_cuda  # MPS would read a batch after it is freed
        data = self.cast_data(data)
        samples = data.get("data_samples")
        if "images" in data:
            images = data["images"].permute(0, 3, 1, 2)
            targets: BoxTargets | None = BoxTargets(*map(data.get, BoxTargets._fields))
        else:
            images = stack_batch(list(data["inputs"]), self.pad_size_divisor, PAD_GREY).flip(1)
            targets = BoxTargets.from_samples(samples) if samples and training else None
        # Arithmetic is several times quicker on whole planes than on triples of a pixel.
        images = images.contiguous().float().div_(255)
        with full_precision(images):
            for augment in self.batch_augments if training else ():
                images, targets = augment(images, targets)
        inputs = torch.addcmul(-self.mean / self.std, images, 255 / self.std)
        labels = dict(data_samples=samples) if targets is None else dict(targets=targets)
        return dict(inputs=inputs.contiguous(memory_format=torch.channels_last), **labels)
