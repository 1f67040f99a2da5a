"""Grad-CAM: where in an image a detector's evidence for a class lies.

Each cell is weighted by its own gradient. The usual mean over the map suits one object an image;
with many, it lights up whatever resembles the class.
"""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from mmspore.engine.deploy.runtimes import Uint8Network
from mmspore.errors import UserError
from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import input_scale, pad_for_network, resample
from mmspore.models.detectors.dense import DenseDetector


def activation_heatmaps(model: nn.Module, spec: ModelSpec, image: np.ndarray) -> np.ndarray:
    """(C, H, W) in 0-1 at the network's scale, from the maps that the neck hands to the head."""
    if not isinstance(model, DenseDetector):
        raise UserError(f"--heatmaps needs one of mmspore's detectors, not {type(model).__name__}")
    view, _ = resample(image, input_scale(spec, *image.shape[1::-1]), spec.mode)
    padded, (left, top, _, _) = pad_for_network(view, spec)
    maps: list[Tensor] = []

    def begin_gradients(head: nn.Module, inputs: tuple) -> tuple:
        torch.set_grad_enabled(True)
        maps.extend(level.detach().requires_grad_() for level in inputs[0])
        return (maps,)

    with model.bbox_head.register_forward_pre_hook(begin_gradients), torch.no_grad():
        batch = torch.tensor(padded[None], device=model.data_preprocessor.device)
        scores = Uint8Network(model)(batch)[1][0]
        totals = (scores.logit(1e-6) * (scores >= spec.score_threshold)).sum(0).unbind()
    heatmaps = []
    for total in totals:
        gradients = torch.autograd.grad(total, maps, retain_graph=True, materialize_grads=True)
        heat = np.zeros(padded.shape[:2], np.float32)
        for level, gradient in zip(maps, gradients, strict=True):
            evidence = (gradient * level.detach()).relu().sum(1)[0]
            heat += cv2.resize(evidence.cpu().numpy(), padded.shape[1::-1])
        heatmaps.append(heat / max(heat.max(), 1e-12))
    return np.stack(heatmaps)[:, top : top + view.shape[0], left : left + view.shape[1]]
