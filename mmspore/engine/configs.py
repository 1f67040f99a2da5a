"""Finding and reading config files, in a checkout or an installed package."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config

from mmspore.errors import UserError

from .restoring import import_user_modules

_PACKAGE = Path(__file__).parents[1]
# The build copies configs/ into the package.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(config: str | Path) -> Path:
    """A file, or the path of one of ours with or without the leading `configs/`."""
    for path in (Path(config), CONFIGS / config, CONFIGS.parent / config):
        if path.is_file():
            return path
    raise UserError(f"{config}: no such config, here or under {CONFIGS}")


def read_config(
    config: str | Path,
    options: Mapping[str, Any] | None = None,
    work_dir: str | Path | None = None,
    imports: Sequence[str] = (),
) -> Config:
    """The config with `options` merged in, and its work dir settled."""
    cfg = load_config(config, options, imports)
    cfg.work_dir = str(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(config).stem))
    return cfg


def load_config(
    config: str | Path, options: Mapping[str, Any] | None, imports: Sequence[str]
) -> Config:
    import_user_modules(imports)
    path = find_config(config)
    try:
        cfg = Config.fromfile(path)
        cfg.merge_from_dict(dict(options or {}))
    except Exception as error:  # A config is a Python file, and may fail in any way.
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    return cfg
