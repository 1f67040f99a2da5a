"""What trained models take to measure an image, in time and in arithmetic."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mmspore.engine.analysis.complexity import CountingRuntime
from mmspore.engine.runner.test_run import Scored
from mmspore.inference.measurer import Measurer
from mmspore.inference.runtime import Outputs, Runtime
from mmspore.io.images import read_image
from mmspore.records import Field

_TIMED_IMAGES = 10


def measurer_of(runtimes: Sequence[Runtime], diameter: float | None) -> Measurer:
    return Measurer(runtimes[0], runtimes[1] if runtimes[1:] else None, diameter=diameter)


class _Stopwatch:
    """A runtime that notes when it was first called, and how long its calls took."""

    def __init__(self, runtime: Runtime) -> None:
        self.spec, self._runtime = runtime.spec, runtime
        self.starts: list[float] = []
        self.seconds = 0.0

    def __call__(self, batch: np.ndarray, **inputs: np.ndarray) -> Outputs:
        self.starts.append(time.perf_counter())
        outputs = self._runtime(batch, **inputs)  # arrays, so a GPU has finished
        self.seconds += time.perf_counter() - self.starts[-1]
        return outputs


def time_stages(
    runtimes: Sequence[Runtime], fields: Sequence[Field], diameter: float | None
) -> dict[str, float]:
    """Median milliseconds an image, one at a time, after a warm-up and without reading files."""
    passes = []
    for field in [fields[0], *fields[:_TIMED_IMAGES]]:
        image, watches = read_image(field.image), [_Stopwatch(runtime) for runtime in runtimes]
        measurer = measurer_of(watches, diameter or runtimes[0].spec.diameter)
        started = time.perf_counter()
        measurer(image)
        total = time.perf_counter() - started
        before, networks = watches[0].starts[0] - started, [watch.seconds for watch in watches]
        stages = dict(zip(("inference_ms", "keypoints_ms"), networks, strict=False))
        after = total - before - sum(networks)
        passes.append(dict(stages, preprocess_ms=before, postprocess_ms=after, total_ms=total))
    return (1000 * pd.DataFrame(passes[1:]).median()).to_dict()


def count_operations(scored: Scored, diameter: float | None) -> dict[str, float]:
    spec, field = scored.spec, scored.pairs[0][0]
    runtime = CountingRuntime(scored.model.eval(), spec)
    if spec.task == "detection":
        measurer_of([runtime], diameter or spec.diameter)(read_image(field.image))
    else:
        runtime(np.zeros((1, *spec.input_size, 3), np.uint8))
    return dict(
        million_parameters=runtime.parameters / 1e6,
        billion_multiply_adds=runtime.multiply_adds / 1e9,
    )
