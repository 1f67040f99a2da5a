"""The network that finds whole germlings like a few examples."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import Tensor

from mmspore.models.tensors import full_precision
from mmspore.registry import MODELS


@MODELS.register_module()
class GermlingPreprocessor(BaseDataPreprocessor):
    """Takes flattened uint8 `images` (B, H, W, 3), and examples: `pictures` and `numbers`.

    Whatever else the batch holds is a target.
    """

    def __init__(self) -> None:
        super().__init__(non_blocking=True)

    def forward(self, data: dict[str, Tensor], training: bool = False) -> dict:
        targets = dict(self.cast_data(data))
        images, pictures = (self.centred(targets.pop(name)) for name in ("images", "pictures"))
        return dict(
            inputs=images, pictures=pictures, numbers=targets.pop("numbers"), targets=targets
        )

    @staticmethod
    def centred(pixels: Tensor) -> Tensor:
        """With the channels before the rows."""
        return (pixels.transpose(-1, -3).transpose(-1, -2).float() - 128) / 32


@MODELS.register_module()
class GermlingDetector(BaseModel):
    """An encoder of examples steers a backbone, whose head draws the maps."""

    def __init__(
        self,
        encoder: dict,
        backbone: dict,
        head: dict,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor or GermlingPreprocessor(), init_cfg)
        self.encoder = MODELS.build(encoder)
        self.backbone = MODELS.build(backbone)
        self.head = MODELS.build(head)
        self.to(memory_format=torch.channels_last)

    def forward(
        self,
        inputs: Tensor,
        pictures: Tensor,
        numbers: Tensor,
        targets: dict[str, Tensor] | None = None,
        mode: str = "tensor",
    ) -> Any:
        outputs = self.run_network(inputs, pictures, numbers)
        if mode == "loss":
            with full_precision(inputs):
                return self.head.loss(outputs, targets)
        return self.head.decode(outputs) if mode == "predict" else outputs

    def run_network(self, inputs: Tensor, pictures: Tensor, numbers: Tensor) -> Any:
        return self.head(self.backbone(inputs, self.encoder(pictures, numbers)))
