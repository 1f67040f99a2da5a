"""Choosing and loading the networks that measure."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.inference.germlings import own_examples
from mmspore.inference.measurer import Measurer
from mmspore.inference.runtime import Runtime
from mmspore.inference.scale import can_find_scale
from mmspore.io.files import file_digest
from mmspore.io.results.store import digest
from mmspore.zoo import find_weights

from .examples import examples_digest, read_examples, with_examples
from .networks import open_network, shipped_tracer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelChoice:
    """Weights and inference settings, not yet loaded."""

    detector: Path
    keypoints: Path | None
    imports: tuple[str, ...]
    settings: dict[str, Any]
    examples: Path | None = None

    @property
    def key(self) -> str:
        """Changes whenever the measurements could."""
        names = ("model_sha256", "keypoints_sha256", "examples_key", "score", "diameter")
        return digest(*map(self.settings.get, names))[:16]

    def load(self) -> Measurer:
        detector, diameter = open_network(self.detector, self.imports), self.settings["diameter"]
        if detector.spec.task == "keypoints":
            raise UserError(f"{self.detector} is a keypoint model: give it as --keypoints")
        if self.examples:
            if detector.spec.task != "germlings":
                raise UserError("--examples goes with --model germling, or one trained from it")
            detector.spec = with_examples(detector.spec, read_examples(self.examples))
        elif detector.spec.task == "germlings":
            own_examples(detector.spec)  # A model of any species has none.
        if detector.spec.mode == "whole" and diameter is not None:
            raise UserError(f"{self.detector} takes whole images, so --diameter does not apply")
        if detector.spec.mode == "tiled" and not (
            diameter or self.examples or can_find_scale(detector.spec)
        ):
            log.info(
                "Taking spore bodies to be about %.0f px long, as in training. "
                "If yours are not, give their length with --diameter.",
                detector.spec.diameter,
            )
        keypoints = self._open_keypoints(self.keypoints) if self.keypoints else None
        tracer = shipped_tracer() if keypoints and detector.spec.task == "detection" else None
        return Measurer(detector, keypoints, self.settings["score"], diameter, tracer)

    def _open_keypoints(self, path: Path) -> Runtime:
        runtime = open_network(path, self.imports)
        if companion := runtime.spec.companions.get("keypoints"):
            return open_network(find_weights(companion, ".onnx"))
        if (task := runtime.spec.task) != "keypoints":
            raise UserError(f"{path} is a {task} model; --keypoints takes a keypoints model")
        return runtime


def choose_models(
    model: str | Path,
    keypoints: str | Path | None = None,
    *,
    score: float | None = None,
    diameter: float | None = None,
    examples: str | Path | None = None,
    imports: Sequence[str] = (),
) -> ModelChoice:
    """Each of `model` and `keypoints` is a checkpoint, an exported model or a shipped name.

    `examples` is a Labelme file in which a few bodies are marked, for a germling model.
    `diameter` is a spore body's length in the images, in pixels. `imports` names the modules
    that register a checkpoint's custom components.
    """
    check_settings(score, diameter)
    if not keypoints and model == "fusarium_boxes":
        keypoints = "fusarium_keypoints"
    elif keypoints == "none":
        keypoints = None
    detector = find_weights(model, ".onnx")
    locator = find_weights(keypoints, ".onnx") if keypoints else None
    settings = dict(
        model=str(model),
        model_sha256=file_digest(detector),
        keypoints=keypoints and str(keypoints),
        keypoints_sha256=locator and file_digest(locator),
        examples_key=examples and examples_digest(Path(examples)),
        score=score,
        diameter=diameter,
    )
    return ModelChoice(
        detector, locator, tuple(imports), settings, Path(examples) if examples else None
    )


def check_settings(score: float | None, diameter: float | None) -> None:
    if score is not None and not 0 <= score <= 1:
        raise UserError(f"--score {score}: a score lies between 0 and 1")
    if diameter is not None and not 0 < diameter < math.inf:
        raise UserError(f"--diameter {diameter}: give a body's length in pixels, above 0")
