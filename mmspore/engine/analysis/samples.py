"""Training samples as the network gets them, turned back into images and records."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from mmengine import Config
from mmengine.runner import Runner, set_random_seed
from torch import Tensor, nn

from mmspore.datasets.germlings.marks import decode_bodies
from mmspore.engine.config.data_setup import apply_data, describe_model, open_training_data
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import read_image
from mmspore.morphology.maps import LINE
from mmspore.records import Objects, in_classes
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope
from mmspore.visualization import score_plots


def labelled_pictures(
    cfg: Config, split: str, transformed: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """Names, and labels drawn over a split's images or over its training samples."""
    if "measuring" not in cfg:
        raise UserError(f"{cfg.filename} keeps its stock data sets; name your labels with --data")
    source = open_training_data(cfg)
    fields = source.fields(split, source.classes)
    if not fields:
        raise UserError(f"{source.name} has no {split} split, only {', '.join(source.splits)}")
    if not transformed:
        for field in fields:
            yield field.name, score_plots.draw_against_labels(read_image(field.image), field, field)
        return
    spec = describe_model(cfg, source, source.classes, split)
    apply_data(cfg, source, spec, train=split)
    for number, (image, objects) in enumerate(training_samples(cfg, spec)):
        sample = replace(fields[0], objects=objects)
        yield f"sample_{number:03}", score_plots.draw_against_labels(image, sample, sample)


def training_samples(cfg: Config, spec: ModelSpec) -> Iterator[tuple[np.ndarray, Objects]]:
    """RGB images and their labels, after the pipeline and the batch's augmentation. Endless."""
    seed = set_random_seed(cfg.get("randomness", {}).get("seed") or 0)
    with task_scope(spec.task):
        loader = Runner.build_dataloader(dict(cfg.train_dataloader, num_workers=0), seed)
        preprocessor = MODELS.build(cfg.model.data_preprocessor)
    for batch in loader:
        if spec.task == "germlings":
            yield from (_germling_sample(batch, n, spec) for n in range(len(batch["images"])))
            continue
        data = preprocessor(batch, True)
        images = _as_rgb(data["inputs"], preprocessor)
        if "targets" in data:
            for image, boxes, labels, valid in zip(images, *data["targets"][:3], strict=True):
                yield image, Objects(boxes[valid].numpy(), labels[valid].numpy())
        else:
            for image, sample in zip(images, data["data_samples"], strict=True):
                yield image, _objects_of(sample, spec)


def _germling_sample(batch: dict, index: int, spec: ModelSpec) -> tuple[np.ndarray, Objects]:
    """The flattened crop, with its map of centre lines in green, and its bodies' boxes."""
    sample = {name: values[index].numpy() for name, values in batch.items()}
    image, (boxes, germinated) = sample["images"].copy(), decode_bodies(sample)
    lines = cv2.resize(sample["fine"][..., LINE], image.shape[1::-1])
    image[lines > 0.7] = 0, 255, 0
    is_call = in_classes(spec.classes, spec.germinated) == germinated[:, None]
    return image, Objects(boxes, is_call.argmax(axis=1))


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
