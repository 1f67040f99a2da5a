"""A checkpoint as an ONNX runtime, or as a slim checkpoint to share."""

import io
import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from mmspore.engine.checkpoint.files import Checkpoint
from mmspore.engine.checkpoint.models import restore_model
from mmspore.errors import UserError
from mmspore.inference.runtime import IMAGES_KEY, SPEC_KEY, OnnxRuntime
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import write_bytes

from .runtimes import (
    MAP_NAMES,
    OUTPUT_NAMES,
    TorchRuntime,
    Uint8Network,
    further_inputs,
    is_exportable,
)

HALF_MAX = float(np.finfo(np.float16).max)


def export_checkpoint(checkpoint: Checkpoint, out: Path, half: bool) -> None:
    """Without optimiser state, or the folders and other settings of the run."""
    restore_model(checkpoint)  # proves that the file is enough to run
    weights = {
        name: value.half() if half and value.ndim > 1 and value.abs().max() < HALF_MAX else value
        for name, value in checkpoint.weights.items()
    }
    config = {k: v for k, v in checkpoint.config.items() if k in ("model", "tuned_gpu")}
    replace(checkpoint, path=out, weights=weights, config=config, resume=None).save()


def export_onnx(checkpoint: Checkpoint, out: Path, half: bool) -> None:
    model = restore_model(checkpoint)
    assert checkpoint.spec is not None
    content = as_onnx(TorchRuntime(model, checkpoint.spec), checkpoint.path).content
    graph = onnx.load_from_string(content)
    graph.metadata_props.add(key=IMAGES_KEY, value=" ".join(checkpoint.training_images))
    if half:
        _store_as_half(graph.graph)
    write_bytes(out, graph.SerializeToString())


def as_onnx(original: TorchRuntime, source: Path) -> OnnxRuntime:
    """The same function, once its outputs have matched PyTorch's on another input size."""
    traced_on, checked_on = _sample_batches(original.spec)
    more = further_inputs(original.spec, len(checked_on), 3)
    advice = "Measure with the checkpoint itself."
    if not is_exportable(original.model):
        kind = type(original.model).__name__
        raise UserError(f"{source}: {kind} with this head does not export. {advice}")
    try:
        runtime = OnnxRuntime(source, _trace(original, traced_on))
        results = runtime(checked_on, **more)
    except Exception as error:  # The tracer's and ONNX Runtime's errors share no narrower class.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"{source}: the network does not export ({cause}).\n{advice}") from error
    # Noise scores near 0 everywhere, so scores are compared by their ratio.
    # ONNX Runtime's sigmoid is good to about 1e-7 only.
    for name, expected in original(checked_on, **more).items():
        exported, (rtol, atol) = results[name], (1e-2, 1e-6) if name == "scores" else (1e-3, 1e-3)
        # Where two cells tie for a peak, rounding may pick either.
        if exported.shape != expected.shape or (
            np.isclose(exported, expected, rtol, atol).mean() < 0.9
        ):
            raise UserError(f"{source}: the exported model differs from PyTorch's. {advice}")
    return runtime


def _trace(original: TorchRuntime, batch: np.ndarray) -> bytes:
    spec = original.spec
    more, sizes = further_inputs(spec, len(batch), 2), {0: "batch", 1: "height", 2: "width"}
    axes = {name: {0: "batch"} for name in ("images", *OUTPUT_NAMES)}
    if spec.task == "detection":
        axes = dict(images=sizes) | {name: {0: "batch", 1: "candidates"} for name in OUTPUT_NAMES}
    if spec.task == "germlings":
        axes = dict(images=sizes) | {name: {0: "batch", 1: "examples"} for name in more}
        axes |= {name: {0: "batch", 2: f"{name}_rows", 3: f"{name}_columns"} for name in MAP_NAMES}
    serialised = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is deprecated, but takes a second where its successor takes twenty.
        torch.onnx.export(
            Uint8Network(original.model).eval(),
            tuple(map(torch.from_numpy, [batch, *more.values()])),
            serialised,
            dynamo=False,
            opset_version=17,
            input_names=["images", *more],
            output_names=list(axes)[1 + len(more) :],
            dynamic_axes=axes,
        )
    graph = onnx.load_from_string(serialised.getvalue())
    helper.set_model_props(graph, {SPEC_KEY: json.dumps(spec.to_dict())})
    return graph.SerializeToString()


def _sample_batches(spec: ModelSpec) -> list[np.ndarray]:
    shapes = [(2, *spec.input_size), (5, *spec.input_size)]
    if spec.task != "keypoints":
        # Even numbers of cells, then odd ones: a trace can freeze the padding that either needs.
        unit = spec.size_divisor
        even = max(2, 128 // unit // 2 * 2) * unit
        shapes = [(1, even, even), (2, even + unit, even + 3 * unit)]
    rng = np.random.default_rng(0)
    return [rng.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halves the file. The runtime widens the weights again as it loads, and computes as before."""
    for stored in graph.initializer:
        values, name = numpy_helper.to_array(stored), stored.name
        if values.dtype == np.float32 and values.size > 256 and np.abs(values).max() < HALF_MAX:
            stored.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)
