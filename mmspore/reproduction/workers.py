"""Jobs in other processes, one a GPU, so that a crash costs one job and code is read afresh."""

import gc
import logging
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self

import psutil
from filelock import FileLock

# The standard library's executor would run a caller's unguarded script again in each worker.
from loky import BrokenProcessPool, ProcessPoolExecutor

from mmspore.errors import UserError
from mmspore.io.files import write_json, writing

log = logging.getLogger(__name__)
RESULT, LOG = "result.json", "log.txt"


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
        self._processes = {device: _process_for(device) for device in devices}
        self._idle: SimpleQueue[str | None] = SimpleQueue()
        for device in devices:
            self._idle.put(device)
        self._threads = ThreadPoolExecutor(len(devices))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes.values():
            process.shutdown(kill_workers=True)

    def submit(self, job: Job) -> Future[str | None]:
        return self._threads.submit(self._run, job)

    def _run(self, job: Job) -> str | None:
        device = self._idle.get()
        try:
            where = "" if device is None else f", on GPU {device}"
            log.info("%s%s. Its log is %s", job.name, where, job.folder / LOG)
            with writing(job.folder):
                job.folder.mkdir(parents=True, exist_ok=True)
            try:
                failure = self._processes[device].submit(_do_into_log, job).result()
            except BrokenProcessPool:
                failure = "its process ended, as it does when memory runs out"
            if failure:
                log.error("Failed: %s", failure)
                # After a CUDA error, the process is of no more use.
                self._processes[device].shutdown(kill_workers=True)
                self._processes[device] = _process_for(device)
            return failure
        finally:
            self._idle.put(device)


def _process_for(device: str | None) -> ProcessPoolExecutor:
    """It lasts for many jobs, since importing MMLab takes longer than a small one."""
    # Memory that PyTorch keeps for the next job is no leak.
    settings = dict(LOKY_MAX_MEMORY_LEAK_SIZE="1e15", PYTHONIOENCODING="utf-8")
    # As `train` does, glibc keeps one step's memory for the next: see mallopt(3).
    settings |= dict(MALLOC_MMAP_MAX_="0", MALLOC_TRIM_THRESHOLD_=str(2**40))
    if device is not None:
        settings["CUDA_VISIBLE_DEVICES"] = device
    return ProcessPoolExecutor(1, initializer=_set_up, initargs=(os.getpid(),), env=settings)


def _set_up(command: int) -> None:
    def end_with_command() -> None:
        try:
            psutil.Process(command).wait()
        finally:
            os._exit(0)  # The command was killed, and its training must not go on unseen.

    Thread(target=end_with_command, daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # Data loaders start as they usually do.
    sys.stdout = sys.stderr  # which is not buffered beyond a line
    package_log = logging.getLogger("mmspore")
    package_log.setLevel(logging.INFO)
    package_log.addHandler(logging.StreamHandler())


def _do_into_log(job: Job) -> str | None:
    with (job.folder / LOG).open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    gc.collect()  # the last job's model
    return do(job)


def do(job: Job) -> str | None:
    try:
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
