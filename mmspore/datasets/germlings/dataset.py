"""An endless stream of scenes, each of which serves several crops before it is dropped."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from mmspore.datasets.detection import DetectionDataset
from mmspore.datasets.sampler import SeekableSampler
from mmspore.datasets.training_data import load_training_data
from mmspore.inference.germlings import own_examples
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

    For a model of one species, `fixed_examples` always shows it that species' shape, as measuring
    will. A source with `foreign`, a range of zooms, teaches what to leave alone: other species,
    or bodies at a far wrong scale.
    """

    def __init__(
        self,
        data: dict,
        drawn: dict[str, dict] | None = None,
        labelled: dict[str, dict] | None = None,
        own_share: float = 0.6,
        fixed_examples: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(data, **options)
        self.sources: list[DrawnScenes | LabelledScenes] = []
        self.foreign: dict[int, tuple[float, float]] = {}
        self.examples = own_examples(self.spec) if fixed_examples else None
        weights: list[float] = []
        for entry in map(dict, [*(drawn or {}).values(), *(labelled or {}).values()]):
            if weight := entry.pop("weight"):
                if zooms := entry.pop("foreign", None):
                    self.foreign[len(weights)] = zooms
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
            self._scenes[number] = self._draw(np.random.default_rng(number))
            if len(self._scenes) > 2 * _KEPT:
                self._scenes.popitem(last=False)
        return self.pipeline(dict(scene=self._scenes[number], rng=np.random.default_rng(seed)))

    def _draw(self, rng: np.random.Generator) -> Scene:
        source = int(rng.choice(len(self.sources), p=self.shares))
        scene = self.sources[source].draw(rng)
        if source in self.foreign:
            scene = scene.as_foreign(rng.uniform(*self.foreign[source]))
        if self.examples:
            shapes = np.multiply(self.examples.shapes, (self.examples.zoom, 1))
            scene = replace(scene, shapes=shapes, pictures=scene.pictures[:0])
        return scene


def _labelled(path: str, **options: Any) -> LabelledScenes:
    source = load_training_data(dict(path=path))
    return LabelledScenes(source.splits["train"], germinated_classes(source.classes), **options)
