"""The base of metrics over records."""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric

from mmspore.inference.spec import ModelSpec


class RecordMetric(BaseMetric):
    """Collects (labelled `Field`, predicted `Objects`) pairs from `MeasureLoop`."""

    default_prefix = ""

    @property
    def spec(self) -> ModelSpec:
        return self.dataset_meta["spec"]

    def process(self, data_batch: Any, data_samples: Sequence[tuple]) -> None:
        self.results.extend(data_samples)
