"""How far a split's figures would move with another draw of images."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmspore.io.labels.originals import group_copies
from mmspore.records import Field

RESAMPLES = 1000
# The spread among fewer originals says little about the spread among all.
LEAST_ORIGINALS = 5


def bootstrap_intervals(
    figures: Callable[[np.ndarray], dict[str, float]], fields: Sequence[Field]
) -> dict[str, Any]:
    """`intervals`, the 95% percentile interval of each figure, and the number of `originals`.

    `figures` takes how often each field was drawn. An original is drawn with all of its copies.
    """
    originals, members = np.unique(group_copies(fields), return_inverse=True)
    count = len(originals)
    intervals: dict[str, list | None] = dict.fromkeys(figures(np.ones(len(fields), int)))
    if count >= LEAST_ORIGINALS:
        rng = np.random.default_rng(0)
        draws = pd.DataFrame(
            figures(np.bincount(rng.integers(count, size=count), minlength=count)[members])
            for _ in range(RESAMPLES)
        )
        for name, values in draws.dropna(axis=1, how="all").items():
            intervals[name] = values.quantile([0.025, 0.975]).tolist()
    return dict(originals=count, intervals=intervals)
