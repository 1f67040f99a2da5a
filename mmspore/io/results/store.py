"""The hidden store of a result folder: what each stage of a run has made, kept by key."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from mmspore import __version__
from mmspore.io.files import write_bytes, write_json
from mmspore.records import Objects

# Part of every key, so the records of another format are never read, but made again.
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


class Store:
    """A folder for each stage. A key stands for all that its record was made from, so nothing is
    ever stale: a record is either there, or is made. A damaged one counts as absent.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, stage: str, key: str, make: Callable[[], Record]) -> Record:
        path = self._path(stage, key, "safetensors")
        with suppress(OSError, SafetensorError):
            arrays = load(path.read_bytes())
            width, height = arrays.pop("size").tolist()
            noted = sorted(name for name in arrays if name.startswith(_NOTE))
            notes = {name.removeprefix(_NOTE): arrays.pop(name).item() for name in noted}
            return Record(width, height, Objects.from_arrays(arrays), notes)
        record = make()
        arrays = {"size": np.array(record[:2]), **record.objects.arrays()}
        arrays |= {_NOTE + name: np.array([value], float) for name, value in record.notes.items()}
        # safetensors copies an array's memory as it lies, whatever the strides.
        write_bytes(path, save({name: np.ascontiguousarray(each) for name, each in arrays.items()}))
        return record

    def load_data(self, stage: str, key: str) -> Any:
        """Plain data, or None."""
        with suppress(OSError, ValueError):
            return json.loads(self._path(stage, key, "json").read_bytes())

    def save_data(self, stage: str, key: str, content: Any) -> None:
        write_json(self._path(stage, key, "json"), content)

    def _path(self, stage: str, key: str, suffix: str) -> Path:
        return self._folder / stage / f"{digest(FORMAT_VERSION, __version__, key)}.{suffix}"
