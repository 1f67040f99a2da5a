"""Reading config files."""

import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from mmengine import Config

from mmspore.engine.checkpoint.models import import_user_modules
from mmspore.errors import UserError
from mmspore.io.config_files import find_config


def read_config(
    config: str | Path,
    options: Mapping[str, Any] | None = None,
    work_dir: str | Path | None = None,
    imports: Sequence[str] = (),
) -> Config:
    """The config with `options` merged in, and its work dir settled."""
    cfg = load_config(config, options, imports)
    # A run prints its config four times, and yapf would take a second over each. `fromfile` has
    # an argument for this, and drops it.
    object.__setattr__(cfg, "_format_python_code", False)
    cfg.work_dir = str(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(config).stem))
    return cfg


def load_config(
    config: str | Path, options: Mapping[str, Any] | None, imports: Sequence[str]
) -> Config:
    import_user_modules(imports)
    path = find_config(config)
    # For `custom_imports`. These come last, so that they hide no installed package.
    folders = map(str, (Path.cwd(), path.resolve().parent))
    sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        cfg = Config.fromfile(path)
        cfg.merge_from_dict(deepcopy(dict(options or {})))  # it pops `_delete_`
    except Exception as error:  # A config is a Python file, and may fail in any way.
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    return cfg
