"""Files as wholes: read within a limit, and written so that a crash never leaves half of one."""

import errno
import hashlib
import json
import locale
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmspore.errors import UserError

log = logging.getLogger(__name__)

# What every unfinished file or folder's name starts with.
PARTIAL = ".partial-"


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"{path}: its content is past the limit of {limit // 10**6} MB")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        check_size(path, path.stat().st_size, limit)
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: cannot read it ({error.strerror})") from error


def read_text(path: Path, limit: int) -> str:
    from bs4 import UnicodeDammit

    if not (content := read_bytes(path, limit)):
        return ""
    # Excel's plain "CSV" and LabelImg's class list are in the code page of the system.
    encodings = ["utf-8", locale.getencoding(), "windows-1252"]
    text = UnicodeDammit(content, user_encodings=encodings)
    if not (encoding := text.original_encoding or "utf").startswith("utf"):
        log.warning("%s: read as %s. If names look wrong, save it as UTF-8.", path, encoding)
    return text.unicode_markup or ""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal to write `path` into a message that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = " Make room on the disk, and run again."
        elif isinstance(error, PermissionError):
            advice = " If another program has it open, close it and run again."
        else:
            advice = ""
        raise UserError(f"{path}: cannot write it ({error.strerror or error}).{advice}") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which replaces `path` once the block has ended well."""
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(4)}-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    text = json.dumps(content, indent=indent, ensure_ascii=False) + "\n"
    # A file name that is not valid Unicode becomes JSON's own escapes, and so reads back.
    write_bytes(path, text.encode(errors="backslashreplace"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def image_digest(path: Path) -> str:
    """By which a model knows the images that it was trained on, under any name."""
    return file_digest(path)[:16]
