"""Settings of the whole process, which a command may make and a library call may not."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4


def keep_image_memory() -> None:
    """Spares each image faulting in its pages afresh.

    glibc keeps freed blocks for reuse once it has seen a larger one go, up to 32 MiB: see
    M_MMAP_THRESHOLD in mallopt(3).
    """
    import numpy as np

    np.empty(31 * 2**20, np.uint8)


@contextmanager
def memory_reused() -> Iterator[None]:
    """glibc hands large blocks back at once, so each step would fault in all its maps afresh."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)  # never
    try:
        yield
    finally:
        # The limits that glibc would have grown to by itself, which mallopt has now stopped.
        libc.mallopt(M_MMAP_MAX, 2**16)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


def import_engine() -> None:
    """Loads PyTorch and MMLab, whose objects last: seeking garbage among them doubles the time."""
    if "mmspore.engine" not in sys.modules:
        gc.disable()
        try:
            import_module("mmspore.engine")
        finally:
            gc.freeze()
            gc.enable()
