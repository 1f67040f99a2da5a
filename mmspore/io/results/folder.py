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

FORMAT_VERSION = 2
PRIVATE, LABELS, OVERLAYS, RUN_FILE = ".mmspore", "labels", "overlays", "run.json"
EDITS, STORE = "edits", f"{PRIVATE}/store"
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
        # Every (name, hash) that is ours. After a kill, a file may be the old one or the new.
        self._ours: set[tuple[str, str]] = set()
        self._kept: set[str] = set()
        # The keys of the files that wait to be published, by their names.
        self._added: dict[str, str] = {}
        self._lock = threading.Lock()

    def check_inputs(self, inputs: Iterable[Path | str | None], tables: Iterable[str]) -> None:
        """Refuse an input that lies where one of the CSV `tables` will be written."""
        results = {(self.path / f"{name}.csv").resolve() for name in tables}
        for given in filter(None, inputs):
            if Path(given).resolve() in results:
                raise UserError(f"{given}: the results would replace it. Give it another name.")

    def check_command(self, command: str) -> None:
        """Refuse a folder that holds the results of another command."""
        if (other := read_run(self.path).get("command", command)) != command:
            raise UserError(f"{self.path}: holds the results of {other}. Give another --out.")

    def check_unedited(self, names: Iterable[str]) -> None:
        """Refuse to go on if one of these files is a person's own, or was changed by one."""
        if edited := [name for name in names if self.is_edited(name)]:
            raise UserError(
                f"{self.path / edited[0]}: is your own file, or was edited, and the results would "
                "replace it. Rename it, or give another --out."
            )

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
            self.load_ledger()
            self._note([])  # It marks the folder as ours, so its pictures are never read as input.
            self._clear_leftovers()
            try:
                yield
            finally:
                self._kept, self._added = set(), {}

    def _clear_leftovers(self) -> None:
        for leftover in self.private.rglob(f"{PARTIAL}*"):  # from a killed run
            with suppress(OSError):
                # Other ranks may be saving records at this moment.
                if time.time() - leftover.stat().st_mtime > _HOUR:
                    leftover.unlink()

    def keep(self, name: str, key: str) -> bool:
        """Keep an earlier file if it was made from `key`, and say whether there is one."""
        current = self._ledger.get(name, ("",))[0] == key and (self.path / name).is_file()
        if current:
            self._kept.add(name)
        return current

    def waiting(self, key: str, suffix: str) -> Path:
        """Where to write a file that is made from `key`. It outlasts a run that is stopped."""
        return self.private / "waiting" / f"{key}{suffix}"

    def add(self, name: str, key: str) -> None:
        """Have `replacing` publish a file that is `waiting`."""
        self._added[name] = key

    def location(self, name: str) -> Path:
        """Where a file that was kept or added lies now."""
        key = self._added.get(name)
        return self.waiting(key, Path(name).suffix) if key else self.path / name

    def adopt(self, name: str) -> None:
        """Take a file as it now is for our own, to be replaced."""
        self._note([(name, "", _hash(self.path / name))])

    def spare(self, name: str) -> None:
        """Leave a file, or all those of a top-level folder, as they are."""
        self._kept.add(name)

    def is_edited(self, name: str) -> bool:
        """Whether the file exists, and is not as we wrote it."""
        path = self.path / name
        return path.is_file() and (name, _hash(path)) not in self._ours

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
        files = {name: self.location(name) for name in self._added}
        files |= {p.relative_to(new).as_posix(): p for p in new.rglob("*") if p.is_file()}
        # run.json leaves first and arrives last, so it never vouches for a mixture.
        names = sorted(files, key=lambda name: name == RUN_FILE)
        self.check_unedited(names)
        unused = sorted(self._ledger.keys() - self._kept - files.keys())
        stale = [name for name in unused if name.partition("/")[0] not in self._kept]
        edited = {name for name in stale if self.is_edited(name)}
        hashes = {name: _hash(path) for name, path in files.items()}
        # With no key, a file that a kill leaves in doubt is ours, but not current.
        self._note([(name, "", hashes[name]) for name in names])
        with ExitStack() as undo:
            for name in [*reversed(names), *stale]:
                if name not in edited and (self.path / name).is_file():
                    with writing(self.path / name):
                        _move(self.path / name, old / name, undo)
            for name in names:
                with writing(self.path / name):
                    _move(files[name], self.path / name, undo)
            undo.pop_all()
        self._ledger |= {name: (self._added.get(name, ""), hashes[name]) for name in names}
        for name in stale:
            del self._ledger[name]
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # Only empty folders go.
                    (self.path / parent).rmdir()
        lines = (_line(name, *entry) for name, entry in self._ledger.items())
        write_bytes(self._ledger_path, b"".join(lines))
        for unused_file in self.waiting("", "").glob("[!.]*"):
            with suppress(OSError):
                unused_file.unlink()
        for name in sorted(edited):
            log.warning("%s was edited, so it stays; it is not part of this run", self.path / name)

    def load_ledger(self) -> None:
        ledger, ours = {}, set()
        with suppress(OSError):
            for line in self._ledger_path.read_bytes().splitlines():
                with suppress(ValueError):  # A kill can leave half a line.
                    name, key, content = json.loads(line)
                    if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                        ledger[name] = key, content
                        ours.add((name, content))
        self._ledger, self._ours = ledger, ours

    def _note(self, entries: list[tuple[str, str, str]]) -> None:
        """Add each name, key and hash to the ledger."""
        with self._lock, writing(self._ledger_path), self._ledger_path.open("ab") as file:
            file.write(b"".join([b"\n", *(_line(*entry) for entry in entries)]))
            self._ledger |= {name: (key, content) for name, key, content in entries}
            self._ours |= {(name, content) for name, _, content in entries}


def _line(*entry: str) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _hash(path: Path) -> str:
    with writing(path):
        return file_digest(path)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    undo.callback(target.replace, source)
