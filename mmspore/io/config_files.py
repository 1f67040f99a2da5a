"""Where config files lie, in a checkout or an installed package. Looking needs no PyTorch."""

from pathlib import Path

from mmspore import PACKAGE_FOLDER
from mmspore.errors import UserError

# The build copies configs/ into the package.
CONFIGS = (
    PACKAGE_FOLDER / "configs"
    if (PACKAGE_FOLDER / "configs").is_dir()
    else PACKAGE_FOLDER.parent / "configs"
)


def find_config(config: str | Path) -> Path:
    """A file, or the path of one of ours with or without the leading `configs/`."""
    for path in (Path(config), CONFIGS / config, CONFIGS.parent / config):
        if path.is_file():
            return path
    raise UserError(f"{config}: no such config, here or under {CONFIGS}")
