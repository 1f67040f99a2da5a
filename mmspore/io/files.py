"""Files as wholes: written so that a crash never leaves half of one, and told apart."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmspore.errors import UserError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which replaces `path` once the block has ended well."""
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        hint = " Is it open in another program?" if isinstance(error, PermissionError) else ""
        raise UserError(f"{path}: cannot write it ({error.strerror or error}).{hint}") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_bytes(path, json.dumps(content, indent=indent, ensure_ascii=False).encode() + b"\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
