"""Lets PyTorch's restricted loader open the checkpoints that stock mmengine writes."""

from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer


def _history_statistic(owner: Any, name: str) -> Any:
    """Stands in for `getattr`, which would let a pickle reach any function."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise ValueError(f"the checkpoint asks for the attribute {name!r}")
    return getattr(owner, name)


def install() -> None:
    multiarray = np._core.multiarray  # type: ignore[attr-defined]
    numbers = "bool uint8 int8 int16 int32 int64 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
    torch.serialization.add_safe_globals(
        [
            HistoryBuffer,
            bytes,
            np.ndarray,
            np.dtype,
            multiarray._reconstruct,
            multiarray.scalar,
            # The names under which NumPy 1 pickled these two.
            (multiarray._reconstruct, "numpy.core.multiarray._reconstruct"),
            (multiarray.scalar, "numpy.core.multiarray.scalar"),
            *(type(np.dtype(name)) for name in numbers),
            (_history_statistic, "builtins.getattr"),
        ]
    )
