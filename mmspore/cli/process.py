"""Settings of the whole process, which a command may make and a library call may not."""


def keep_image_memory() -> None:
    """Spares each image faulting in its pages afresh.

    glibc keeps freed blocks for reuse once it has seen a larger one go, up to 32 MiB: see
    M_MMAP_THRESHOLD in mallopt(3).
    """
    import numpy as np

    np.empty(31 * 2**20, np.uint8)
