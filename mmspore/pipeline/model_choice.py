"""Choosing and loading the networks that measure."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmspore import __version__
from mmspore.errors import UserError
from mmspore.inference.measurer import Measurer
from mmspore.inference.runtime import Runtime
from mmspore.inference.scale import can_find_scale
from mmspore.io.files import file_digest
from mmspore.zoo import find_weights, shipped_names

from .networks import open_network

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelChoice:
    """Weights and inference settings, not yet loaded."""

    detector: Path
    keypoints: Path | None
    imports: tuple[str, ...]
    settings: dict[str, Any]

    @property
    def key(self) -> str:
        """Changes whenever the measurements could."""
        names = ("model_sha256", "keypoints_sha256", "score", "diameter")
        decisive = [__version__, *(self.settings[name] for name in names)]
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:16]

    def load(self) -> Measurer:
        detector = self._open(self.detector, "detection", "--model")
        keypoints = (
            self._open(self.keypoints, "keypoints", "--keypoints") if self.keypoints else None
        )
        diameter = self.settings["diameter"]
        if detector.spec.mode == "tiled" and diameter is None and not can_find_scale(detector.spec):
            log.info(
                "Taking spore bodies to be about %.0f px long, as in training. "
                "If yours are not, give their length with --diameter.",
                detector.spec.diameter,
            )
        elif detector.spec.mode == "whole" and diameter is not None:
            raise UserError(f"{self.detector} takes whole images, so --diameter does not apply")
        return Measurer(detector, keypoints, self.settings["score"], diameter)

    def _open(self, path: Path, task: str, option: str) -> Runtime:
        runtime = open_network(path, self.imports)
        if runtime.spec.task != task:
            raise UserError(f"{path} is a {runtime.spec.task} model; {option} takes a {task} model")
        return runtime


def choose_models(
    model: str | Path,
    keypoints: str | Path | None = None,
    *,
    score: float | None = None,
    diameter: float | None = None,
    imports: Sequence[str] = (),
) -> ModelChoice:
    """Each of `model` and `keypoints` is a checkpoint, an exported model or a shipped name.

    A shipped model brings its own keypoint model, unless `keypoints` is another or "none".
    `diameter` is a spore body's length in the images, in pixels. `imports` names the modules
    that register a checkpoint's custom components.
    """
    check_settings(score, diameter)
    if f"{keypoints or model}_keypoints" in shipped_names():
        keypoints = f"{keypoints or model}_keypoints"
    elif keypoints == "none":
        keypoints = None
    detector = find_weights(model, ".onnx")
    locator = find_weights(keypoints, ".onnx") if keypoints else None
    settings = dict(
        model=str(model),
        model_sha256=file_digest(detector),
        keypoints=keypoints and str(keypoints),
        keypoints_sha256=locator and file_digest(locator),
        score=score,
        diameter=diameter,
    )
    return ModelChoice(detector, locator, tuple(imports), settings)


def check_settings(score: float | None, diameter: float | None) -> None:
    if score is not None and not 0 <= score <= 1:
        raise UserError(f"--score {score}: a score lies between 0 and 1")
    if diameter is not None and not 0 < diameter < math.inf:
        raise UserError(f"--diameter {diameter}: give a body's length in pixels, above 0")
