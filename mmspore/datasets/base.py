"""What the detection and keypoint datasets share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from torch.utils.data import Dataset

from mmspore.inference.spec import ModelSpec

from .source import load_source


class FieldDataset(Dataset):
    """One split of the fields that `data` names, for a model that `spec` describes.

    `train` and `test` fill in all three. Without a pipeline, a sample is a whole field, as the
    measuring loop wants it.
    """

    def __init__(
        self,
        data: dict,
        split: str,
        spec: dict,
        pipeline: Sequence[dict] = (),
        leave_out: Sequence[str] = (),
    ) -> None:
        self.spec = ModelSpec.from_dict(spec, "the dataset config")
        fields, left_out = load_source(data).fields(split, self.spec.classes), set(leave_out)
        self.fields = [field for field in fields if field.name not in left_out]
        self.metainfo = dict(classes=self.spec.classes)
        self.pipeline = Compose(pipeline)

    def __len__(self) -> int:
        return len(self.fields)

    def get_data_info(self, index: int) -> dict[str, Any]:
        return dict(field=self.fields[index], spec=self.spec)

    def __getitem__(self, key: int | tuple[int, int]) -> Any:
        """`SeekableSampler` sends a seed with the index, so a resumed run draws the same crops."""
        if isinstance(key, tuple):
            key, seed = key
            np.random.seed(seed)
        # MMLab transforms return None to ask for another sample.
        for _ in range(1000):
            if (sample := self.pipeline(self.get_data_info(key))) is not None:
                return sample
            key = np.random.randint(len(self))
        raise RuntimeError("the pipeline rejected 1000 samples in a row")


class ImageCache:
    """Keeps images until `megabytes` are used. Evicting would not pay: epochs visit them all."""

    def __init__(self, megabytes: float) -> None:
        self._room = megabytes * 2**20
        self._images: dict[Any, np.ndarray] = {}

    def get(self, key: Any, load: Callable[[], np.ndarray]) -> np.ndarray:
        if (image := self._images.get(key)) is None:
            image = load()
            if image.nbytes <= self._room:
                self._room -= image.nbytes
                self._images[key] = image
        return image
