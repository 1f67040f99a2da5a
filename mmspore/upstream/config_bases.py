"""`_base_ = "mmspore::rice/yolov8s.py"`, which finds our configs wherever they are installed."""

from mmengine import Config

from mmspore.io.config_files import CONFIGS

_PREFIX = "mmspore::"


def install() -> None:
    """MMEngine knows only MMLab's own packages, and would put every base in the package's scope."""
    stock = Config._get_cfg_path

    def find_base(path: str, filename: str) -> tuple[str, str | None]:
        if path.startswith(_PREFIX):
            return str(CONFIGS / path.removeprefix(_PREFIX)), None
        return stock(path, filename)

    Config._get_cfg_path = staticmethod(find_base)
