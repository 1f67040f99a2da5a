"""Sharing the cores. An image to each core is quicker than every core on each image."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")

# What the workers may hold between them: two fields of 4096 × 3288, which stay under 1 GB.
PIXELS_AT_ONCE = 36_000_000
# More threads than this only queue for Python's lock.
_MOST_WORKERS = 24

_this_thread = threading.local()


def cores() -> int:
    """This process's share of the machine, within a container's or Slurm's limits."""
    return max(1, cv2.getNumberOfCPUs() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


def free_cores() -> int:
    """The calling thread's core, and those that its fellow workers leave idle."""
    return getattr(_this_thread, "free_cores", None) or cores()


def in_parallel(
    work: Callable[[T], R], items: Collection[T], pixels: int = PIXELS_AT_ONCE // 2
) -> Iterator[R]:
    """`map` on threads, with few items in flight, so that an error stops it at once.

    `pixels` is the size of the largest image that `work` will hold.
    """
    # The one more keeps the cores busy while a worker waits for the disk.
    workers = min(free_cores() + 1, len(items), PIXELS_AT_ONCE // max(pixels, 1), _MOST_WORKERS)
    if workers <= 1:
        yield from map(work, items)
        return
    share = (_this_thread, "free_cores", max(1, free_cores() - workers + 1))
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=share)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
