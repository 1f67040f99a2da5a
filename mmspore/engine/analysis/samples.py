"""Training samples as the network gets them, turned back into images and records."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.runner import Runner, set_random_seed
from torch import Tensor, nn

from mmspore.inference.spec import ModelSpec
from mmspore.records import Objects
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope


def training_samples(cfg: Config, spec: ModelSpec) -> Iterator[tuple[np.ndarray, Objects]]:
    """RGB images and their labels, after the pipeline and the batch's augmentation. Endless."""
    seed = set_random_seed(cfg.get("randomness", {}).get("seed") or 0)
    with task_scope(spec.task):
        loader = Runner.build_dataloader(dict(cfg.train_dataloader, num_workers=0), seed)
        preprocessor = MODELS.build(cfg.model.data_preprocessor)
    for batch in loader:
        data = preprocessor(batch, True)
        images = _as_rgb(data["inputs"], preprocessor)
        if "targets" in data:
            for image, boxes, labels, valid in zip(images, *data["targets"][:3], strict=True):
                yield image, Objects(boxes[valid].numpy(), labels[valid].numpy())
        else:
            for image, sample in zip(images, data["data_samples"], strict=True):
                yield image, _objects_of(sample, spec)


def _as_rgb(inputs: Tensor, preprocessor: nn.Module) -> np.ndarray:
    if hasattr(preprocessor, "mean"):
        inputs = inputs * preprocessor.std + preprocessor.mean
    # MMLab's preprocessors get BGR, and pass it on unless told to convert.
    if not getattr(preprocessor, "_channel_conversion", True):
        inputs = inputs.flip(1)
    return inputs.round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().numpy()


def _objects_of(sample: Any, spec: ModelSpec) -> Objects:
    if spec.task == "detection":
        return Objects(sample.gt_instances.bboxes.numpy(), sample.gt_instances.labels.numpy())
    points = sample.get("gt_instances", sample.gt_instance_labels).keypoints
    return Objects(np.zeros(4), np.zeros(1), keypoints=np.asarray(points, float))  # it has no box
