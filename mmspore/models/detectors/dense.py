"""The detector class that the compact, EfficientDet and YOLO configs share."""

from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmspore.inference.merging import merge
from mmspore.inference.spec import ModelSpec
from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import full_precision
from mmspore.records.geometry import clip_boxes
from mmspore.registry import MODELS

# The usual `score_thr` of MMDetection's detectors.
LEAST_PREDICTED = 0.05


@MODELS.register_module()
class DenseDetector(BaseDetector):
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
        self,
        inputs: Tensor,
        data_samples: list[DetDataSample] | BoxTargets | None = None,
        mode: str = "tensor",
        targets: BoxTargets | None = None,
    ) -> Any:
        """As MMDetection's. Without samples, `predict` gives what `decode` does."""
        if mode == "predict" and data_samples is None:
            return self.bbox_head.decode(self.run_network(inputs))
        return super().forward(inputs, targets or data_samples, mode)

    def loss(self, inputs: Tensor, labels: list[DetDataSample] | BoxTargets) -> dict[str, Tensor]:
        targets = BoxTargets.from_samples(labels) if isinstance(labels, list) else labels
        outputs = self.run_network(inputs)
        with full_precision(inputs):
            return self.bbox_head.loss(outputs, targets)

    def predict(
        self, inputs: Tensor, data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        """Boxes after NMS. `ModelView` leaves the settings of `measuring` in each sample."""
        with torch.no_grad():
            decoded = self.bbox_head.decode(self.run_network(inputs))
        for sample, boxes, scores in zip(data_samples, *decoded[:2], strict=True):
            likely = scores.amax(1) >= LEAST_PREDICTED
            found = merge(
                boxes[likely].cpu().numpy(),
                scores[likely].cpu().numpy(),
                sample.get("nms_iou", ModelSpec.nms_iou),
                sample.get("nested", ModelSpec.nested),
            )
            corners = found.boxes
            if rescale:
                corners = (corners - sample.get("origin", 0)) / np.tile(sample.scale_factor, 2)
                corners = clip_boxes(corners, *sample.ori_shape[1::-1])
            sample.pred_instances = InstanceData(
                bboxes=boxes.new_tensor(corners),
                scores=boxes.new_tensor(found.scores),
                labels=boxes.new_tensor(found.labels).long(),
            )
        return data_samples

    def extract_feat(self, inputs: Tensor) -> Any:
        return self.neck(self.backbone(inputs))

    def run_network(self, inputs: Tensor) -> Any:
        """The part whose shapes are fixed, which training may run in half precision."""
        return self.bbox_head(self.extract_feat(inputs))

    def _forward(self, inputs: Tensor, data_samples: Any = None) -> Any:
        return self.run_network(inputs)
