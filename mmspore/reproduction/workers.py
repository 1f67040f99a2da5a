"""Jobs in other processes, one a GPU, so that a crash costs one job and code is read afresh.

A worker lasts for many jobs, since importing MMLab takes longer than a small one. It is started
as a program, not by multiprocessing, which would run a caller's unguarded script again.
"""

import gc
import json
import logging
import os
import pickle
import re
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, NoReturn, Self

from filelock import FileLock

from mmspore.errors import UserError
from mmspore.io.files import write_json, writing

log = logging.getLogger(__name__)
RESULT, LOG = "result.json", "log.txt"
_FINISHED = "\x04job finished "
_PROGRESS = re.compile(r"Iter\(train\) +\[ *(\d+)/(\d+)\].* eta: (.+?)  ")


@dataclass(frozen=True)
class Job:
    """`work` returns what goes into the folder's result.json."""

    name: str
    folder: Path
    work: Callable[[], dict[str, Any]]


def find_devices() -> list[str | None]:
    """CUDA_VISIBLE_DEVICES for each worker; one worker with no setting if there is no GPU."""
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else map(str, range(count))
    return [*names][:count] or [None]


class Workers:
    """Each job's future gives None, or the reason why it failed."""

    def __init__(self, devices: Sequence[str | None]) -> None:
        self._all = [_Worker(device) for device in devices]
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(devices))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.dismissed = True
            worker.stop()
        self._threads.shutdown()

    def submit(self, job: Job) -> Future[str | None]:
        return self._threads.submit(self._run, job)

    def _run(self, job: Job) -> str | None:
        worker = self._idle.get()
        try:
            log.info("%s%s", job.name, "" if worker.device is None else f", on GPU {worker.device}")
            if (failure := worker.run(job)) and not worker.dismissed:
                log.error("Failed: %s\nSee %s", failure, job.folder / LOG)
            return failure
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, device: str | None) -> None:
        self.device, self.dismissed = device, False
        self._process: subprocess.Popen | None = None

    def run(self, job: Job) -> str | None:
        process = self._process = self._process or self._start()
        if self.dismissed:
            self.stop()
        assert process.stdin and process.stdout
        with suppress(OSError):  # A worker that has died is reported below.
            process.stdin.write(pickle.dumps(pickle.dumps(job)))
            process.stdin.flush()
        with writing(job.folder / LOG):
            job.folder.mkdir(parents=True, exist_ok=True)
            with (job.folder / LOG).open("ab", buffering=0) as file:
                for line in process.stdout:
                    text = line.decode(errors="replace")
                    if text.startswith(_FINISHED):
                        if failure := json.loads(text.removeprefix(_FINISHED)):
                            self.stop()  # After a CUDA error, the process is of no more use.
                        return failure
                    file.write(line)
                    if (step := _PROGRESS.search(text)) and 1 < int(step[1]) < int(step[2]):
                        log.info("  %s: step %s of %s, %s left", job.folder.name, *step.groups())
        status = process.wait()
        self.stop()
        return f"its process ended with status {status}, as it does when memory runs out"

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def _start(self) -> subprocess.Popen:
        settings = dict(
            PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)), PYTHONIOENCODING="utf-8"
        )
        if self.device is not None:
            settings["CUDA_VISIBLE_DEVICES"] = self.device
        return subprocess.Popen(
            [sys.executable, "-u", "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | settings,
            start_new_session=True,  # Ctrl-C reaches the command alone, which ends its workers.
        )


def serve() -> NoReturn:
    """The worker's side: jobs come on standard input, and their outcomes go to standard output."""
    jobs: SimpleQueue[bytes] = SimpleQueue()
    # A read that blocks on standard input itself would stall data loaders as they start.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(0)  # The command was killed, and its training must not go on unseen.

    Thread(target=listen, daemon=True).start()
    package_log = logging.getLogger("mmspore")
    package_log.setLevel(logging.INFO)
    package_log.addHandler(logging.StreamHandler(sys.stdout))
    while True:
        print(f"\n{_FINISHED}{json.dumps(_do(jobs.get()))}")
        gc.collect()


def _do(pickled: bytes) -> str | None:
    try:
        job = pickle.loads(pickled)
        job.folder.mkdir(parents=True, exist_ok=True)
        # Two commands may share an output folder, and ask for the same run.
        with FileLock(job.folder / ".lock"):
            if not (job.folder / RESULT).is_file():
                write_json(job.folder / RESULT, job.work())
    except UserError as error:
        print(error)
        return str(error).splitlines()[0]
    except Exception as error:  # A user's module may fail in any way.
        traceback.print_exc()
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None
