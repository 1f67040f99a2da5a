"""The endless, seekable order in which training sees its samples."""

from collections.abc import Iterator, Sized
from itertools import count

import numpy as np
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmspore.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SeekableSampler(Sampler):
    """Yields (index, seed), which depend only on the run's seed and the place in the sequence.

    Set `start` to the number of samples that this rank has already drawn.
    """

    def __init__(self, dataset: Sized, seed: int | None = None) -> None:
        self.size, self.seed, self.start = len(dataset), seed or 0, 0
        self.rank, self.ranks = get_dist_info()

    def __len__(self) -> int:
        """The samples of one epoch on one rank."""
        return -(-self.size // self.ranks)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        shuffled = -1
        for drawn in count(self.start):
            epoch, place = divmod(drawn * self.ranks + self.rank, self.size)
            if epoch != shuffled:
                shuffled, rng = epoch, np.random.default_rng([self.seed, epoch])
                order, seeds = rng.permutation(self.size), rng.integers(2**32, size=self.size)
            yield int(order[place]), int(seeds[place])
