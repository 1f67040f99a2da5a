"""A stand-in for `mmcv._ext`, the compiled operators that mmcv-lite leaves out."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor
from torchvision import ops


def _grown(boxes: Tensor, offset: int) -> Tensor:
    """mmcv's `offset` is added to each width and height."""
    return boxes + boxes.new_tensor([0, 0, offset, offset])


class Operators(ModuleType):
    """NMS from torchvision. Any other operator imports, and fails only if it is called."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return ops.nms(_grown(boxes.float(), offset), scores.float(), iou_threshold)

    @staticmethod
    def softnms(
        boxes: Tensor,
        scores: Tensor,
        dets: Tensor,
        iou_threshold: float,
        sigma: float,
        min_score: float,
        method: int,
        offset: int,
    ) -> Tensor:
        """Fill `dets` with the kept boxes and their decayed scores, and return their indices."""
        grown, scores = _grown(boxes, offset), scores.clone()
        left, kept = torch.arange(len(boxes)), list[int]()
        while len(left):
            best = int(left[scores[left].argmax()])
            dets[len(kept), :4], dets[len(kept), 4] = boxes[best], scores[best]
            kept.append(best)
            left = left[left != best]
            iou = ops.box_iou(grown[best][None], grown[left])[0]
            close = (iou >= iou_threshold).float()
            naive, linear, gaussian = 1 - close, 1 - close * iou, torch.exp(-(iou**2) / sigma)
            scores[left] *= (naive, linear, gaussian)[method]
            left = left[scores[left] >= min_score]
        return torch.tensor(kept, dtype=torch.long)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(f"{name} is a compiled mmcv operator, which mmcv-lite lacks")

        return missing


def install() -> None:
    module = Operators("mmcv._ext")
    module.__spec__ = ModuleSpec("mmcv._ext", loader=None)
    sys.modules["mmcv._ext"] = module
