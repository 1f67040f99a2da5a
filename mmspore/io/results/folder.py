"""A folder of results: which files are ours, which are current, and replacing them together."""

import json
import logging
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmspore.errors import UserError
from mmspore.io.files import PARTIAL, file_digest, write_bytes, writing

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
PRIVATE, LABELS, OVERLAYS, RUN_FILE = ".mmspore", "labels", "overlays", "run.json"
_HOUR = 3600


def read_run(folder: Path) -> dict[str, Any]:
    """The run.json that we left in `folder`; empty if there is none."""
    try:
        run = json.loads((folder / RUN_FILE).read_bytes())
        return run if "mmspore" in run["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


class ResultFolder:
    """Files are named by their path below the folder, with forward slashes.

    A ledger holds, for each file written, a key of what it was made from and a hash of its
    content. So a later run can skip what is current, clear what is stale, and spare what a person
    has edited or put there.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.private = path / PRIVATE
        self._ledger_path = self.private / "written.jsonl"
        self._ledger: dict[str, tuple[str, str]] = {}
        self._kept: set[str] = set()
        self._lock = threading.Lock()

    def check_inputs(self, inputs: Iterable[Path | str | None], tables: Iterable[str]) -> None:
        """Refuse an input that lies where one of the CSV `tables` will be written."""
        results = {(self.path / f"{name}.csv").resolve() for name in tables}
        for given in filter(None, inputs):
            if Path(given).resolve() in results:
                raise UserError(f"{given}: the results would replace it. Give it another name.")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder, and keep other runs from writing their results into it meanwhile."""
        lock = FileLock(self.private / "lock", blocking=False)
        with ExitStack() as held:
            with writing(self.private):
                self.private.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(lock)
                except Timeout as error:
                    raise UserError(
                        f"{self.path}: another run is writing to it. Wait, or give another --out."
                    ) from error
            self._load_ledger()
            # The ledger marks the folder as ours, so that its pictures are never read as input.
            self._save_ledger()
            self._clear_leftovers()
            yield

    def _clear_leftovers(self) -> None:
        for folder in (PRIVATE, LABELS, OVERLAYS):
            for leftover in (self.path / folder).rglob(f"{PARTIAL}*"):  # from a killed run
                with suppress(OSError):
                    # Other ranks may be saving records at this moment.
                    if folder != PRIVATE or time.time() - leftover.stat().st_mtime > _HOUR:
                        leftover.unlink()

    def keep(self, name: str, key: str) -> bool:
        """Keep an earlier file if it was made from `key`, and say whether there is one."""
        current = name in self._ledger and self._ledger[name][0] == key
        if current:
            self._kept.add(name)
        return current and (self.path / name).is_file()

    def spare(self, name: str) -> None:
        """Leave a file, or all those of a top-level folder, as they are."""
        self._kept.add(name)

    def is_edited(self, name: str) -> bool:
        """Whether the file exists, and is not as we wrote it."""
        path = self.path / name
        return path.is_file() and _hash(path) != self._ledger.get(name, ("", ""))[1]

    def record(self, name: str, key: str = "") -> None:
        """Note a file that has just been written."""
        entry = key, _hash(self.path / name)
        with self._lock, writing(self._ledger_path), self._ledger_path.open("ab") as file:
            file.write(_line(name, entry))
            self._ledger[name] = entry
            self._kept.add(name)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """A folder to write results in. They replace the earlier ones together, or not at all."""
        staging = self.private / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            yield staging / "new"
            self._publish(staging / "new", staging / "old")
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _publish(self, new: Path, old: Path) -> None:
        names = [path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()]
        # run.json leaves first and arrives last, so it never vouches for a mixture.
        names.sort(key=lambda name: name == RUN_FILE)
        unused = sorted(self._ledger.keys() - self._kept - set(names))
        stale = [name for name in unused if name.partition("/")[0] not in self._kept]
        edited = {name for name in stale if self.is_edited(name)}
        with ExitStack() as undo:
            for name in [*reversed(names), *stale]:
                if name not in edited and (self.path / name).is_file():
                    with writing(self.path / name):
                        _move(self.path / name, old / name, undo)
            for name in names:
                with writing(self.path / name):
                    _move(new / name, self.path / name, undo)
            undo.pop_all()
        for name in names:
            self.record(name)
        for name in stale:
            del self._ledger[name]
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # Only empty folders go.
                    (self.path / parent).rmdir()
        self._save_ledger()
        for name in sorted(edited):
            log.warning("%s was edited, so it stays; it is not part of this run", self.path / name)

    def _load_ledger(self) -> None:
        with suppress(OSError):
            for line in self._ledger_path.read_bytes().splitlines():
                with suppress(ValueError):  # A kill can leave half a line.
                    name, key, content = json.loads(line)
                    if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                        self._ledger[name] = key, content

    def _save_ledger(self) -> None:
        write_bytes(self._ledger_path, b"".join(_line(*item) for item in self._ledger.items()))


def _line(name: str, entry: tuple[str, str]) -> bytes:
    return json.dumps([name, *entry]).encode() + b"\n"


def _hash(path: Path) -> str:
    with writing(path):
        return file_digest(path)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    undo.callback(target.replace, source)
