"""Validation and testing through the inference path that `germination` uses."""

import time
from dataclasses import replace
from itertools import repeat
from typing import Any

from mmengine.dist import broadcast
from mmengine.runner import Runner, ValLoop

from mmspore.datasets.germlings.species import examples_of
from mmspore.datasets.sizes import keypoint_spores
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.evaluation.detection_scores import LEAST_SCORE
from mmspore.inference.detection import detect
from mmspore.inference.germlings import Examples, find_germlings
from mmspore.inference.keypoints import locate_keypoints
from mmspore.inference.measurer import called
from mmspore.inference.mirrors import MirroredRuntime
from mmspore.inference.runtime import Runtime
from mmspore.inference.scale import can_find_scale, detect_at_own_scale, find_diameter, sample_like
from mmspore.io.images import read_image
from mmspore.records import Field, Objects
from mmspore.registry import LOOPS
from mmspore.upstream.devices import half_precision

from .step_runner import accelerated


@LOOPS.register_module()
class MeasureLoop(ValLoop):
    """Hands the live model to `inference`, and its records to the metric.

    Testing finds the images' scale as `germination` does. Validation takes it from the labels,
    since a half-trained model cannot tell it, and has no threshold yet. `tta` adds each image's
    mirror images, and `amp` half precision.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        evaluator: Any,
        phase: str = "val",
        tta: bool = False,
        amp: bool = False,
    ) -> None:
        super().__init__(runner, dataloader, evaluator)
        self.phase, self.spec = phase, self.dataloader.dataset.spec
        self.tta, self.dtype = tta, half_precision(amp)
        self.evaluator.dataset_meta = dict(spec=self.spec, phase=phase)
        self._diameters: dict[tuple[int, int], float] = {}

    def run(self) -> dict[str, float]:
        runner, phase = self.runner, self.phase
        runner.call_hook(f"before_{phase}")
        runner.call_hook(f"before_{phase}_epoch")
        # Each rank has its own BatchNorm statistics, and rank 0's are the ones saved.
        for buffer in runner.model.buffers():
            broadcast(buffer)
        for index, batch in enumerate(self.dataloader):
            runner.call_hook(f"before_{phase}_iter", batch_idx=index, data_batch=batch)
            diameters = batch.get("diameter", repeat(None))
            with accelerated(self.runner.network, self.dtype, training=False):
                pairs = list(map(self._measure, batch["field"], diameters))
            self.evaluator.process(pairs, batch)
            runner.call_hook(
                f"after_{phase}_iter", batch_idx=index, data_batch=batch, outputs=pairs
            )
        metrics = self.evaluator.evaluate(len(self.dataloader.dataset))
        runner.call_hook(f"after_{phase}_epoch", metrics=metrics)
        runner.call_hook(f"after_{phase}")
        return metrics

    def estimate_seconds(self) -> float:
        """How long `run` will take, from one image. The first pass only warms up."""
        first = self.dataloader.dataset.get_data_info(0)
        for _ in range(2):
            started = time.monotonic()
            self._measure(first["field"], first.get("diameter"))
        return (time.monotonic() - started) * len(self.dataloader)

    def _measure(self, field: Field, diameter: float | None) -> tuple[Field, Objects]:
        runtime: Runtime = TorchRuntime(self.runner.network.eval(), self.spec)
        if self.tta:
            runtime = MirroredRuntime(runtime)
        image = read_image(field.image)
        if self.spec.task == "germlings" and not self.spec.examples:
            return field, find_germlings(runtime, image, self._examples(field), LEAST_SCORE)
        if self.spec.task != "keypoints":
            if self.phase == "val" or self.dataloader.dataset.diameter_is_given:
                found = detect(runtime, image, LEAST_SCORE, diameter)
            elif can_find_scale(self.spec):
                expected = self._expected_diameter(runtime, field)
                found, _ = detect_at_own_scale(runtime, image, LEAST_SCORE, expected)
            else:
                found = detect(runtime, image, LEAST_SCORE)
            return field, called(found, self.spec)
        truth = keypoint_spores(field, self.spec.germinated)
        points, scores = locate_keypoints(runtime, image, truth.boxes)
        found = replace(truth, keypoints=points, class_scores=scores.mean(axis=1, keepdims=True))
        return replace(field, objects=truth), found

    def _examples(self, field: Field) -> Examples:
        """What a user would give a model of any species: three of the field's bodies."""
        others = self.dataloader.dataset.fields
        return examples_of([next(each for each in (field, *others) if len(each.objects))], 3)

    def _expected_diameter(self, runtime: Runtime, field: Field) -> float:
        size = field.width, field.height
        if size not in self._diameters:
            sample = sample_like(field, self.dataloader.dataset.fields)
            self._diameters[size] = find_diameter(runtime, sample) or self.spec.diameter
        return self._diameters[size]
