"""Repairs that let stock MMDetection models run on mmcv-lite with their configs unchanged."""

import torch.nn.functional as F
from mmcv.ops import RoIAlign
from mmdet.models.dense_heads import SSDHead
from mmdet.models.losses import focal_loss
from torch import Tensor
from torchvision import ops


def sigmoid_focal_loss(
    logits: Tensor, labels: Tensor, gamma: float, alpha: float, weight: None, reduction: str
) -> Tensor:
    """mmdet's CUDA path. A label equal to the number of classes is background."""
    targets = F.one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits.dtype)
    return ops.sigmoid_focal_loss(logits, targets, alpha, gamma, reduction)


def install() -> None:
    focal_loss._sigmoid_focal_loss = sigmoid_focal_loss
    RoIAlign.use_torchvision = property(lambda self: True, lambda self, value: None)
    # Prediction reads this attribute, which SSDHead never sets.
    SSDHead.loss_cls = None
