"""DiffusionDet (Chen et al., ICCV 2023): detection as the denoising of random boxes."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.models.layers import multiclass_nms
from mmdet.models.roi_heads import SingleRoIExtractor
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox2roi, bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh, scale_boxes
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmspore.models.layers.diffusion_stage import TIME_WIDTH, DiffusionStage
from mmspore.registry import MODELS

STEPS = 1000
# Centres and sides, as shares of the image, are mapped to ± this before noise is added.
SIGNAL = 2.0
# Prediction doubles its boxes, up to the most, until there are enough for each confident object.
BOXES_PER_OBJECT, CONFIDENT, MOST_BOXES = 4, 0.3, 8000


def signal_share(steps: Tensor) -> Tensor:
    """The cosine schedule: the share of the variance that is signal, at steps from 0 to 999."""
    start = 0.008 / 1.008 * math.pi / 2
    angles = start + (steps + 1) / STEPS * (math.pi / 2 - start)
    return (angles.cos() / math.cos(start)) ** 2


@MODELS.register_module()
class DiffusionHead(nn.Module):
    """The head of MMDetection's `SingleStageDetector`, on one map for each of `strides`.

    It starts from `boxes` boxes an image, and from more in a field that crowds them. `test_cfg`
    has `score_thr` and `nms`.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        loss: dict,
        test_cfg: dict,
        train_cfg: None = None,
        strides: Sequence[int] = (4, 8, 16, 32),
        boxes: int = 500,
        stages: int = 6,
        heads: int = 8,
        dynamic_channels: int = 64,
        ffn_channels: int = 2048,
    ) -> None:
        super().__init__()
        self.stride, self.boxes, self.test_cfg = strides[0], boxes, test_cfg
        align = dict(type="RoIAlign", output_size=7, sampling_ratio=2)
        self.extract = SingleRoIExtractor(align, in_channels, list(strides))
        self.register_buffer("rates", torch.logspace(0, -4, in_channels // 2), persistent=False)
        width = TIME_WIDTH * in_channels
        self.time = nn.Sequential(nn.Linear(in_channels, width), nn.GELU(), nn.Linear(width, width))
        self.stages = nn.ModuleList(
            DiffusionStage(num_classes, in_channels, heads, dynamic_channels, ffn_channels)
            for _ in range(stages)
        )
        self.loss_module = MODELS.build(loss)

    def forward(self, maps: Sequence[Tensor], count: int | None = None) -> tuple[Tensor, Tensor]:
        """Class logits and boxes after one DDIM step, which goes from noise to the prediction."""
        # Always the same noise, so that an image always gives the same count.
        noise = torch.randn(count or self.boxes, 4, generator=torch.Generator().manual_seed(0))
        noise = noise.to(maps[0].device).expand(len(maps[0]), -1, -1)
        return self._denoise(maps, noise, noise.new_full([len(noise)], STEPS - 1))[-1]

    def loss(self, maps: Sequence[Tensor], samples: Sequence[DetDataSample]) -> dict[str, list]:
        """Each loss for every stage; mmengine adds them up."""
        size, truths = self._size(maps), [sample.gt_instances for sample in samples]
        count = max(self.boxes, 2 * max(map(len, truths)))
        shares = 0.5 + torch.randn(len(truths), count, 4, device=size.device) / 6
        for padded, truth in zip(shares, truths, strict=True):
            padded[: len(truth)] = bbox_xyxy_to_cxcywh(truth.bboxes / size)
        steps = torch.randint(STEPS, [len(truths)], device=size.device)
        kept = signal_share(steps)[:, None, None]
        signal = SIGNAL * (2 * shares - 1)
        noisy = kept.sqrt() * signal + (1 - kept).sqrt() * torch.randn_like(signal)
        losses = [self.loss_module(*out, truths, size) for out in self._denoise(maps, noisy, steps)]
        return {name: [stage[name] for stage in losses] for name in losses[0]}

    def predict(
        self, maps: Sequence[Tensor], samples: Sequence[DetDataSample], rescale: bool = False
    ) -> list[InstanceData]:
        results = [self._detect([level[[i]] for level in maps]) for i in range(len(samples))]
        if rescale:
            for found, sample in zip(results, samples, strict=True):
                found.bboxes = scale_boxes(found.bboxes, [1 / f for f in sample.scale_factor])
        return results

    def _detect(self, maps: Sequence[Tensor]) -> InstanceData:
        count = self.boxes
        while True:
            (logits,), (boxes,) = self(maps, count)
            scores = F.pad(logits.sigmoid(), (0, 1))  # MMDetection expects a background column
            found, labels = multiclass_nms(
                boxes, scores, self.test_cfg["score_thr"], self.test_cfg["nms"]
            )
            if count >= min(BOXES_PER_OBJECT * int((found[:, 4] > CONFIDENT).sum()), MOST_BOXES):
                return InstanceData(bboxes=found[:, :4], scores=found[:, 4], labels=labels)
            count *= 2

    def _denoise(
        self, maps: Sequence[Tensor], noisy: Tensor, steps: Tensor
    ) -> list[tuple[Tensor, Tensor]]:
        """Each stage's logits (B, N, C) and boxes (B, N, 4) in pixels."""
        # A side of 0 could never grow, as the stages scale it.
        shares = ((noisy / SIGNAL + 1) / 2).clamp(1e-3, 1)
        boxes = bbox_cxcywh_to_xyxy(shares) * self._size(maps)
        angles = steps[:, None] * self.rates
        time = self.time(torch.cat([angles.sin(), angles.cos()], 1))
        outputs, features = [], None
        for stage in self.stages:
            rois = self.extract(maps, bbox2roi(list(boxes)))
            logits, moved, features = stage(boxes, rois, features, time)
            outputs.append((logits, moved))
            boxes = moved.detach()
        return outputs

    def _size(self, maps: Sequence[Tensor]) -> Tensor:
        """The input's width, height, width and height."""
        height, width = maps[0].shape[2:]
        return self.stride * self.rates.new_tensor([width, height] * 2)
