"""PyTorch models as the runtimes that `inference` measures with."""

import threading
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from mmpose.models import TopdownPoseEstimator
from mmpose.structures import PoseDataSample
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mmspore.inference.runtime import Outputs
from mmspore.inference.spec import ModelSpec
from mmspore.models.detectors.dense import DenseDetector
from mmspore.models.detectors.germling import GermlingDetector
from mmspore.models.heads.locating import LocatingHead
from mmspore.models.tensors import normalise
from mmspore.morphology.examples import NUMBERS, SIDE
from mmspore.upstream.scopes import task_scope

# The registry scope is global, PyTorch already uses every core, and a CUDA graph is captured alone.
ONE_AT_A_TIME = threading.Lock()
OUTPUT_NAMES = ("places", "scores")
MAP_NAMES = ("fine", "coarse")  # a germling model's outputs


def named_arrays(*outputs: Tensor, names: tuple[str, str] = OUTPUT_NAMES) -> Outputs:
    """Copies of a network's outputs, so that its own memory may be used again."""
    copy: dict = dict(copy=True, memory_format=torch.contiguous_format)
    arrays = (values.to("cpu", torch.float32, **copy).numpy() for values in outputs)
    return dict(zip(names, arrays, strict=True))


def further_inputs(spec: ModelSpec, batch: int, count: int = 1) -> dict[str, np.ndarray]:
    """Stand-ins for what a model takes besides images: for germlings, `count` examples each."""
    if spec.task != "germlings":
        return {}
    rng = np.random.default_rng(0)
    return dict(
        pictures=rng.integers(256, size=(batch, count, SIDE, SIDE, 3), dtype=np.uint8),
        numbers=rng.random((batch, count, NUMBERS), np.float32),
    )


def is_exportable(model: nn.Module) -> bool:
    located = isinstance(model, TopdownPoseEstimator) and isinstance(model.head, LocatingHead)
    return located or isinstance(model, DenseDetector | GermlingDetector)


class Uint8Network(nn.Module):
    """An exportable model as the function that a `Runtime` is."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, *examples: Tensor) -> tuple[Tensor, Tensor]:
        preprocessor = self.model.data_preprocessor
        if isinstance(self.model, GermlingDetector):
            pictures, numbers = examples
            return self.model(
                *map(preprocessor.centred, (images, pictures)), numbers, mode="predict"
            )
        inputs = images.permute(0, 3, 1, 2).float()
        # MMPose's preprocessor gets BGR, and passes it on unless told to convert.
        if not getattr(preprocessor, "_channel_conversion", True):
            inputs = inputs.flip(1)
        if hasattr(preprocessor, "mean"):
            inputs = normalise(inputs, preprocessor.mean, preprocessor.std)
        if isinstance(self.model, DenseDetector):
            return self.model(inputs, mode="predict")
        return self.model.head.locate(self.model.extract_feat(inputs))


class TorchRuntime:
    """A live model in eval mode. One that does not export runs through its `test_step`."""

    def __init__(self, model: nn.Module, spec: ModelSpec) -> None:
        self.model, self.spec = model, spec

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        with ONE_AT_A_TIME, torch.no_grad(), task_scope(self.spec.task):
            images = torch.tensor(batch, device=self.model.data_preprocessor.device)
            if self.spec.task == "germlings":
                inputs = inputs or further_inputs(self.spec, len(batch))
                examples = (
                    torch.tensor(inputs[name]).to(images.device) for name in ("pictures", "numbers")
                )
                return named_arrays(*Uint8Network(self.model)(images, *examples), names=MAP_NAMES)
            if is_exportable(self.model):
                places, scores = Uint8Network(self.model)(images)
            elif self.spec.task == "detection":
                places, scores = self._stock_boxes(images)
            else:
                places, scores = self._stock_keypoints(images)
        return named_arrays(places, scores)

    def _stock_boxes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        shape = tuple(images.shape[1:3])
        meta = dict(img_shape=shape, ori_shape=shape, scale_factor=(1.0, 1.0))
        found = self._test_step(images, [DetDataSample(metainfo=meta) for _ in images])
        classes = len(self.spec.classes)
        scores = [one.scores[:, None] * nn.functional.one_hot(one.labels, classes) for one in found]
        return pad_sequence([one.bboxes for one in found], True), pad_sequence(scores, True)

    def _stock_keypoints(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # MMPose maps points back to "the image", which here is the crop itself.
        size = np.array(self.spec.input_size[::-1], np.float32)
        meta = dict(input_size=size, input_scale=size, input_center=size / 2)
        box = InstanceData(bboxes=np.array([[0, 0, *size]]), bbox_scores=np.ones(1))
        samples = [PoseDataSample(metainfo=meta, gt_instances=box) for _ in images]
        found = InstanceData.cat(self._test_step(images, samples))
        return torch.as_tensor(found.keypoints), torch.as_tensor(found.keypoint_scores)

    def _test_step(self, images: Tensor, samples: list) -> list[Any]:
        bgr = list(images.permute(0, 3, 1, 2).flip(1))
        results = self.model.test_step(dict(inputs=bgr, data_samples=samples))
        return [result.pred_instances for result in results]
