"""Running one command, and what it cost."""

import math
import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.02


class RunFailed(Exception):
    """A timed command failed or ran out of time. The other rows can still run."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    # NaN on Windows, which does not tell a parent.
    cpu_seconds: float
    # The main process's resident memory.
    peak_mb: float


def run_timed(
    command: Sequence[object], log: Path, environment: Mapping[str, str], limit: float | None
) -> Cost:
    """Run in the folder of `log`, for at most `limit` seconds."""
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        with suppress(psutil.Error):
            while not ended.wait(_SAMPLE_SECONDS):
                # On Windows, a virtual environment's python.exe only starts the real one.
                family = [process, *(process.children() if psutil.WINDOWS else ())]
                peak = max(peak, *(each.memory_info().rss for each in family))
                if limit is not None and time.perf_counter() - started > limit:
                    _kill(process)

    before, started = os.times(), time.perf_counter()
    with log.open("wb") as file:
        streams = dict(stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT)
        process = psutil.Popen(list(map(str, command)), cwd=log.parent, env=environment, **streams)
    threading.Thread(target=watch).start()
    try:
        status = process.wait()
    except KeyboardInterrupt:
        _kill(process)
        raise
    finally:
        ended.set()
    seconds, after = time.perf_counter() - started, os.times()
    if status:
        late = limit is not None and seconds > limit
        raise RunFailed(
            f"{'ran out of time' if late else f'ended with status {status}'}: see {log}"
        )
    cpu = sum(after[2:4]) - sum(before[2:4])
    return Cost(seconds, cpu or math.nan, peak / 1e6)


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for each in [*process.children(recursive=True), process]:
            each.kill()
