"""The detector class that the compact, EfficientDet and YOLO configs share."""

from typing import Any

from mmengine.model import BaseModel
from torch import Tensor, nn

from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import full_precision
from mmspore.registry import MODELS


@MODELS.register_module()
class DenseDetector(BaseModel):
    """Backbone, neck and head over whole batches. Stock backbones and necks fit.

    The head takes the neck's maps, and what it returns goes to its own two methods:
    `loss(outputs, targets)` gives a dict of losses, and `decode(outputs)` gives boxes (B, K, 4)
    in input pixels with class scores (B, K, C), before NMS.
    """

    def __init__(
        self,
        backbone: dict,
        bbox_head: dict,
        neck: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck) if neck else nn.Identity()
        self.bbox_head = MODELS.build(bbox_head)

    def forward(
        self, inputs: Tensor, targets: BoxTargets | None = None, mode: str = "tensor"
    ) -> Any:
        outputs = self.run_network(inputs)
        if mode == "loss":
            with full_precision(inputs):
                return self.bbox_head.loss(outputs, targets)
        return self.bbox_head.decode(outputs) if mode == "predict" else outputs

    def run_network(self, inputs: Tensor) -> Any:
        """The part whose shapes are fixed, which training speeds up on a GPU."""
        return self.bbox_head(self.neck(self.backbone(inputs)))
