"""Each image's raw predictions, kept so that no image is measured twice."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from mmspore.errors import UserError
from mmspore.io.files import write_bytes, write_json
from mmspore.records import Objects

FORMAT_VERSION = 3
_NOTE = "note."


def digest(*parts: object) -> str:
    """A short key for bytes, and for plain data by its repr."""
    pieces = (part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(pieces)).hexdigest()[:32]


def image_stamp(path: Path) -> str:
    """A key that changes when the image does, without the cost of reading all of it.

    Uncompressed images share one size, and unpacked ones one time. The change time tells those
    apart, except on Windows, where the sample of bytes does.
    """
    try:
        status = path.stat()
        with path.open("rb") as file:
            file.seek(status.st_size // 2)
            return digest(status.st_size, status.st_mtime_ns, status.st_ctime_ns, file.read(16384))
    except OSError as error:
        return digest(error.strerror)  # Reading the image will report this.


class Record(NamedTuple):
    width: int
    height: int
    objects: Objects
    # Numbers that describe the image as a whole, by name.
    notes: dict[str, float]


class RecordStore:
    """What one model, with one set of inference settings, found: a file for each image key."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load_model(self) -> dict[str, Any] | None:
        """The model's description, if it has been saved."""
        return self._load_json("model")

    def save_model(self, model: dict[str, Any]) -> None:
        self._save_json("model", model)

    def load_scales(self) -> dict[str, Any]:
        """What the scale search has settled so far."""
        return self._load_json("scales") or {}

    def save_scales(self, scales: dict[str, Any]) -> None:
        self._save_json("scales", scales)

    def load(self, key: str) -> Record | None:
        """None if absent or damaged, so that the image is measured again."""
        path = self._folder / f"{key}.safetensors"
        try:
            arrays = load(path.read_bytes())
            version, width, height = arrays.pop("header").tolist()
        except (OSError, SafetensorError):
            return None
        _check_version(version, path)
        noted = sorted(name for name in arrays if name.startswith(_NOTE))
        notes = {name.removeprefix(_NOTE): arrays.pop(name).item() for name in noted}
        return Record(width, height, Objects.from_arrays(arrays), notes)

    def save(
        self,
        key: str,
        width: int,
        height: int,
        objects: Objects,
        notes: Mapping[str, float] | None = None,
    ) -> None:
        arrays = {"header": np.array([FORMAT_VERSION, width, height]), **objects.arrays()}
        arrays |= {_NOTE + name: np.array([value], float) for name, value in (notes or {}).items()}
        # safetensors copies an array's memory as it lies, whatever the strides.
        content = save({name: np.ascontiguousarray(values) for name, values in arrays.items()})
        write_bytes(self._folder / f"{key}.safetensors", content)

    def _load_json(self, name: str) -> Any:
        path = self._folder / f"{name}.json"
        try:
            stored = json.loads(path.read_bytes())
            _check_version(stored["format_version"], path)
            return stored[name]
        except (OSError, ValueError, KeyError):
            return None

    def _save_json(self, name: str, content: Any) -> None:
        write_json(self._folder / f"{name}.json", {"format_version": FORMAT_VERSION, name: content})


def _check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"{path}: made by a newer mmspore; upgrade, or choose another --out")
