"""An endless stream of scenes, each of which serves several crops before it is dropped."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence, Sized
from itertools import count
from typing import Any

import numpy as np

from mmspore.datasets.detection import DetectionDataset
from mmspore.datasets.sampler import SeekableSampler
from mmspore.datasets.training_data import load_training_data
from mmspore.records import germinated_classes
from mmspore.registry import DATA_SAMPLERS, DATASETS

from .labelled import LabelledScenes
from .scenes import DrawnScenes, Scene

_KEPT = 400  # scenes, of about 0.4 MB each


@DATA_SAMPLERS.register_module()
class SceneSampler(SeekableSampler):
    """Yields (scene, seed). A new scene comes every `reuse` samples, and the last few hundred mix.

    Drawing a scene costs as much as training on five crops of it.
    """

    def __init__(self, dataset: Sized, seed: int | None = None, reuse: int = 16) -> None:
        super().__init__(dataset, seed)
        self.reuse = reuse

    def __iter__(self) -> Iterator[tuple[int, int]]:
        first = int(np.random.default_rng([self.seed, self.rank]).integers(2**62))
        for drawn in count(self.start):
            rng = np.random.default_rng([self.seed, self.rank, drawn])
            newest = drawn // self.reuse + self.reuse
            yield first + newest - int(rng.integers(min(newest, _KEPT))), int(rng.integers(2**32))


@DATASETS.register_module()
class GermlingDataset(DetectionDataset):
    """Scenes from the simulator, from further labelled sets, and from the split itself.

    `drawn` and `labelled` map names to a `weight` and the options of `DrawnScenes`, or to a
    weight, a `path` and the options of `LabelledScenes`. Only train splits of those are read.
    Labels given with `--data` make up `own_share` of the scenes.
    """

    def __init__(
        self,
        data: dict,
        drawn: dict[str, dict] | None = None,
        labelled: dict[str, dict] | None = None,
        own_share: float = 0.75,
        **options: Any,
    ) -> None:
        super().__init__(data, **options)
        self.sources: list[DrawnScenes | LabelledScenes] = []
        weights = []
        for entry in map(dict, [*(drawn or {}).values(), *(labelled or {}).values()]):
            if weight := entry.pop("weight"):
                weights.append(weight)
                self.sources.append(_labelled(**entry) if "path" in entry else DrawnScenes(**entry))
        self.shares = np.divide(weights, sum(weights) or 1)
        if data.get("path"):
            self.sources.append(LabelledScenes(self.fields, self.spec.germinated))
            self.shares = np.append(self.shares * (1 - own_share), own_share if weights else 1)
        self._scenes: OrderedDict[int, Scene] = OrderedDict()

    def __getitem__(self, key: int | tuple[int, int]) -> Any:
        if not isinstance(key, Sequence):
            return super().__getitem__(key)
        number, seed = key
        if number not in self._scenes:
            rng = np.random.default_rng(number)
            self._scenes[number] = self.sources[rng.choice(len(self.sources), p=self.shares)].draw(
                rng
            )
            if len(self._scenes) > 2 * _KEPT:
                self._scenes.popitem(last=False)
        return self.pipeline(dict(scene=self._scenes[number], rng=np.random.default_rng(seed)))


def _labelled(path: str, **options: Any) -> LabelledScenes:
    source = load_training_data(dict(path=path))
    return LabelledScenes(source.splits["train"], germinated_classes(source.classes), **options)
