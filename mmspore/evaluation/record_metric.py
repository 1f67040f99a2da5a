"""The base of metrics over records."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric

from mmspore.inference.spec import ModelSpec
from mmspore.records import Field, Objects


class RecordMetric(BaseMetric):
    """Collects (labelled `Field`, predicted `Objects`) pairs from `MeasureLoop`."""

    default_prefix = ""
    # Those of the last split scored, on rank 0.
    pairs: Sequence[tuple[Field, Objects]] = ()

    @property
    def spec(self) -> ModelSpec:
        return self.dataset_meta["spec"]

    def process(self, data_batch: Any, data_samples: Sequence[tuple]) -> None:
        self.results.extend(data_samples)

    def compute_metrics(self, results: list) -> dict[str, float]:
        self.pairs = results
        return self.score(results)

    @abstractmethod
    def score(self, pairs: list[tuple[Field, Objects]]) -> dict[str, float]:
        """The figures of a whole split."""

    def reweighted(self, weights: np.ndarray) -> dict[str, float]:
        """The figures that get intervals, with each of `pairs` counted `weights` times."""
        return {}
