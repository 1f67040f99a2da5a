"""Building and running a model inside its own registry scope."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest.mock import patch

from mmengine import Config, DefaultScope

# Both libraries register names such as ResNet and RandomFlip, and the scope is global.
SCOPES = {"detection": "mmdet", "keypoints": "mmpose", "germlings": "mmdet"}


@contextmanager
def task_scope(task: str) -> Iterator[None]:
    with DefaultScope.overwrite_default_scope(SCOPES[task]):
        yield


@contextmanager
def registered_parts_only() -> Iterator[None]:
    """mmengine imports an unknown `type` as a Python path, and some models run config files."""

    def refuse(name: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise KeyError(f"{name} is a file, not a registered component")

    with (
        patch("mmengine.registry.registry.get_object_from_string", return_value=None),
        patch.object(Config, "fromfile", refuse),
    ):
        yield
