"""A model from its checkpoint alone."""

import re
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine import ConfigDict
from mmengine.model import revert_sync_batchnorm
from torch import nn

from mmspore.engine.config.tree import nested_dicts, without_pretraining
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.errors import UserError
from mmspore.registry import MODELS
from mmspore.upstream.scopes import SCOPES, registered_parts_only, task_scope

from .files import Checkpoint, read_checkpoint
from .weights import load_weights

# MMLab passes some settings to `eval` and imports any scope it is given. Names alone are inert.
_SCOPE = "|".join(["mmspore", *SCOPES.values()])
_ALLOWED = {"type": rf"(({_SCOPE})\.)?\w+", "_scope_": _SCOPE}
_ANY_OTHER = r"[\w.:/+ -]*"


def import_user_modules(modules: Sequence[str]) -> None:
    """Import modules named as in Python, from the current folder too, or by their .py file."""
    for module in modules:
        path = Path(module)
        folder, name = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
        sys.path.append(str(folder.resolve()))
        try:
            import_module(name)
        except ImportError as error:
            raise UserError(f"--import {module}: {error}") from error


def open_runtime(model: str | Path, imports: Sequence[str] = ()) -> TorchRuntime:
    """A checkpoint in plain PyTorch, on the CPU."""
    import_user_modules(imports)
    checkpoint = read_checkpoint(model)
    restored = restore_model(checkpoint)
    assert checkpoint.spec is not None
    return TorchRuntime(restored, checkpoint.spec)


def restore_model(checkpoint: Checkpoint) -> nn.Module:
    """Built from registered components only, in eval mode."""
    if checkpoint.spec is None:
        raise UserError(
            f"{checkpoint.path} holds weights but no mmspore model description.\n"
            "Train from it with its config: train CONFIG --data PATH --load-from FILE"
        )
    config = without_pretraining(checkpoint.config["model"])
    config.pop("metainfo", None)
    for part in nested_dicts(config):
        for key, value in part.items():
            if not _is_inert(value, _ALLOWED.get(key, _ANY_OTHER)):
                raise UserError(
                    f"{checkpoint.path}: refused, as its {key}={value!r} could run code"
                )
    try:
        with task_scope(checkpoint.spec.task), registered_parts_only():
            model = MODELS.build(ConfigDict(config))
    except KeyError as error:
        raise UserError(
            f"{checkpoint.path}: {str(error.args[0]).split('. ')[0]}.\n"
            "If that component is your own, name its module with --import."
        ) from error
    load_weights(model, checkpoint)
    return revert_sync_batchnorm(model).eval()


def _is_inert(value: Any, pattern: str) -> bool:
    if isinstance(value, list | tuple):
        return all(_is_inert(item, pattern) for item in value)
    if isinstance(value, str):
        return re.fullmatch(pattern, value) is not None
    return value is None or isinstance(value, Mapping | int | float)
