"""Opening a network to measure with. A checkpoint's export is kept, so later runs skip PyTorch."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from mmspore import PACKAGE_FOLDER
from mmspore.errors import UserError
from mmspore.inference.runtime import OnnxRuntime, Runtime
from mmspore.io.files import file_digest, write_bytes
from mmspore.io.results.store import digest
from mmspore.zoo import find_weights

_CODE_THAT_AN_EXPORT_HOLDS = ("models/**/*.py", "engine/**/*.py", "inference/spec.py")
_MOST_KEPT = 12


def open_network(path: Path, imports: Sequence[str] = ()) -> Runtime:
    """An exported model, or a checkpoint in the quickest runtime that takes it."""
    if path.suffix.lower() == ".onnx":
        return OnnxRuntime(path)
    kept = cache_folder() / f"{_export_key(path)}.onnx"
    if not imports:
        with suppress(UserError):  # absent or damaged
            return OnnxRuntime(kept)

    from mmspore.engine.deploy.runtime_choice import quickest_runtime

    runtime = quickest_runtime(path, imports)
    if isinstance(runtime, OnnxRuntime) and not imports:
        with suppress(UserError, OSError):  # Without a cache, each run exports for itself.
            write_bytes(kept, runtime.content)
            exports = sorted(kept.parent.glob("[!.]*.onnx"), key=os.path.getmtime)
            for old in exports[:-_MOST_KEPT]:
                old.unlink()
    return runtime


@cache
def shipped_tracer() -> Runtime:
    """The network that follows the tubes of spores that have four points."""
    return open_network(find_weights("germling", ".onnx"))


def training_images_of(path: Path) -> Sequence[str]:
    """The `image_digest` of each image that a network learned from."""
    if path.suffix.lower() == ".onnx":
        return OnnxRuntime(path).training_images
    from mmspore.engine.checkpoint.files import read_checkpoint

    return read_checkpoint(path).training_images


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    root = os.environ.get("MMSPORE_CACHE") or user_cache_path("mmspore", appauthor=False)
    return Path(root, "exports")


def _export_key(checkpoint: Path) -> str:
    """An export is kept only where PyTorch found no GPU, so the key changes if it now might."""
    files = sorted(
        file for part in _CODE_THAT_AN_EXPORT_HOLDS for file in PACKAGE_FOLDER.glob(part)
    )
    return digest(
        checkpoint.name,
        file_digest(checkpoint),
        *(file.read_bytes() for file in files),
        [metadata.version(name) for name in ("torch", "timm")],
        shutil.which("nvidia-smi") is None,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
    )
