"""What our keypoint heads share."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from mmengine.structures import InstanceData
from mmpose.models.heads import BaseHead
from mmpose.structures import PoseDataSample
from torch import Tensor


class LocatingHead(BaseHead):
    """An MMPose head that works on whole batches of tensors, and so exports to ONNX.

    Keypoints are (B, 4, 2) in crop pixels; weights and scores are (B, 4).
    """

    @abstractmethod
    def locate(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Keypoints and their scores."""

    @abstractmethod
    def keypoint_loss(self, feats: Sequence[Tensor], keypoints: Tensor, weights: Tensor) -> dict:
        """Losses that do not depend on which end of a spore is called 1."""

    def loss(
        self,
        feats: Sequence[Tensor],
        batch_data_samples: Sequence[PoseDataSample],
        train_cfg: dict | None = None,
    ) -> dict:
        labels = [sample.gt_instance_labels for sample in batch_data_samples]
        keypoints = torch.cat([label.keypoints for label in labels])
        weights = torch.cat([label.keypoint_weights for label in labels])
        return self.keypoint_loss(feats, keypoints, weights)

    def predict(
        self,
        feats: Sequence[Tensor],
        batch_data_samples: Sequence[PoseDataSample],
        test_cfg: dict | None = None,
    ) -> list[InstanceData]:
        points, scores = (part.detach().cpu().numpy()[:, None] for part in self.locate(feats))
        return [
            InstanceData(keypoints=one, keypoint_scores=score)
            for one, score in zip(points, scores, strict=True)
        ]
