"""From a batch of uint8 crops to the input of a `DenseDetector`."""

from collections.abc import Sequence

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor, nn

from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import full_precision
from mmspore.registry import MODELS


@MODELS.register_module()
class BatchPreprocessor(BaseDataPreprocessor):
    """Augments whole batches on the device, then normalises. `mean` and `std` are RGB, 0-255.

    An augmentation maps images (B, 3, H, W) in 0-1 and `BoxTargets` to the same pair.
    """

    def __init__(
        self,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (255, 255, 255),
        batch_augments: Sequence[dict] = (),
    ) -> None:
        super().__init__(non_blocking=True)
        self.register_buffer("mean", torch.tensor(mean).float().view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).float().view(3, 1, 1), persistent=False)
        self.batch_augments = nn.ModuleList(MODELS.build(step) for step in batch_augments)

    def forward(self, data: dict[str, Tensor], training: bool = False) -> dict:
        """`data` has `images` (B, H, W, 3) uint8 RGB, and the tensors of `BoxTargets`."""
        data = self.cast_data(data)
        # Arithmetic is several times quicker on whole planes than on triples of a pixel.
        images = data["images"].permute(0, 3, 1, 2).contiguous().float().div_(255)
        targets = BoxTargets(data["boxes"], data["labels"], data["valid"])
        with full_precision(images):
            for augment in self.batch_augments if training else ():
                images, targets = augment(images, targets)
        inputs = torch.addcmul(-self.mean / self.std, images, 255 / self.std)
        return dict(inputs=inputs.contiguous(memory_format=torch.channels_last), targets=targets)
