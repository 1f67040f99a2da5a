"""Choosing how a checkpoint runs on this machine."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from mmengine.device import get_device

from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.runner.cuda_graphs import has_users_code
from mmspore.errors import UserError
from mmspore.inference.runtime import Runtime
from mmspore.upstream.devices import has_gpu

from .exports import as_onnx
from .gpu_runtime import on_card
from .runtimes import is_exportable

log = logging.getLogger(__name__)


def quickest_runtime(path: Path, imports: Sequence[str] = ()) -> Runtime:
    """On a CUDA GPU if there is one, else in ONNX Runtime, else in plain PyTorch."""
    plain = open_runtime(path, imports)
    exportable = is_exportable(plain.model)
    if has_gpu():
        rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
        device = torch.device("cuda", rank % torch.cuda.device_count())
        if exportable and plain.spec.task != "germlings":
            tuned = read_checkpoint(path).config.get("tuned_gpu", False)
            return on_card(plain.model, plain.spec, device, tuned)
        plain.model.to(device)
        return plain
    # A user's code may branch on its input, which a trace would freeze, and changes between runs.
    if exportable and not has_users_code(plain.model):
        try:
            return as_onnx(plain, path)
        except UserError as error:
            log.info("Measuring in PyTorch, which is slower. %s", str(error).splitlines()[0])
    plain.model.to(get_device())
    return plain
