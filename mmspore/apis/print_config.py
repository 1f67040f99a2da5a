"""A config with everything that it inherits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.io.files import atomic_path


def print_config(
    config: str | Path,
    *,
    save_path: str | Path | None = None,
    data: str | Path | None = None,
    germinated: Sequence[str] = (),
    diameter: float | None = None,
    group_by: str | None = None,
    samples: str | Path | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> str:
    """The merged config as Python text. `save_path` ends in .py, .json or .yaml.

    With `data`, it is the config as `train` would fit it to those labels.
    """
    if save_path and Path(save_path).suffix not in (".py", ".json", ".yaml", ".yml"):
        raise UserError(f"--save-path {save_path}: name a .py, .json or .yaml file")

    from mmspore.engine.config.data_setup import open_training_data, set_data
    from mmspore.engine.config.files import load_config
    from mmspore.engine.runner.training_run import fit_for_training

    cfg = load_config(config, cfg_options, imports)
    if data:
        set_data(
            cfg, data, germinated=germinated, diameter=diameter, group_by=group_by, samples=samples
        )
        fit_for_training(cfg, open_training_data(cfg), None)
    if save_path:
        if Path(save_path).resolve() == Path(cfg.filename).resolve():
            raise UserError(f"--save-path {save_path}: that is the config itself")
        with atomic_path(Path(save_path)) as partial:
            cfg.dump(partial)
    return cfg.pretty_text
