"""What the detection and keypoint datasets share."""

import struct
from collections.abc import Callable, Sequence
from multiprocessing.heap import BufferWrapper
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from torch.utils.data import Dataset

from mmspore.inference.spec import ModelSpec
from mmspore.io.results.store import digest

from .training_data import load_training_data


class FieldDataset(Dataset):
    """One split of the fields that `data` names, for a model that `spec` describes.

    `train` and `test` fill in all three. Without a pipeline, a sample is a whole field, as the
    measuring loop wants it. With `lazy_init`, no labels are read and only `metainfo` serves.
    """

    def __init__(
        self,
        data: dict,
        split: str,
        spec: dict,
        pipeline: Sequence[dict] = (),
        leave_out: Sequence[str] = (),
        lazy_init: bool = False,
    ) -> None:
        self.spec = ModelSpec.from_dict(spec, "the dataset config")
        self.metainfo = dict(classes=self.spec.classes, palette="coco")
        self.pipeline = Compose(pipeline)
        fields = [] if lazy_init else load_training_data(data).fields(split, self.spec.classes)
        left_out = set(leave_out)
        self.fields = [field for field in fields if field.name not in left_out]

    def share_caches(self, context: Any) -> None:
        """Before workers start, or each would decode and keep every image for itself."""
        for transform in self.pipeline.transforms:
            if isinstance(cache := getattr(transform, "cache", None), ImageCache):
                transform.cache = SharedImageCache(cache.room, context)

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
        self.room = int(megabytes * 2**20)
        self._images: dict[Any, np.ndarray] = {}

    def get(self, key: Any, load: Callable[[], np.ndarray]) -> np.ndarray:
        if (image := self._images.get(key)) is None:
            image = load()
            if image.nbytes <= self.room:
                self.room -= image.nbytes
                self._images[key] = image
        return image


class SharedImageCache:
    """An `ImageCache` of (H, W, C) uint8 images, in `room` bytes that all workers share.

    The memory is a log of headers and pixels, which each process indexes for itself. `context` is
    the multiprocessing context that will start the workers.
    """

    HEADER = struct.Struct("32s3q")  # the key's digest, and the shape

    def __init__(self, room: int, context: Any) -> None:
        # Unlike a RawArray, it is not filled in advance; unlike SharedMemory, a kill frees it.
        self._memory = BufferWrapper(room)
        self._end = context.Value("q", 0)
        self._indexed = 0
        self._images: dict[bytes, np.ndarray] = {}

    def get(self, key: Any, load: Callable[[], np.ndarray]) -> np.ndarray:
        name = digest(key).encode()
        if self._has(name):
            return self._images[name]
        image = load()
        memory = self._memory.create_memoryview()
        with self._end.get_lock():
            start = self._end.value + self.HEADER.size
            if not self._has(name) and start + image.nbytes <= len(memory):
                self.HEADER.pack_into(memory, self._end.value, name, *image.shape)
                np.ndarray(image.shape, np.uint8, memory, start)[:] = image
                self._end.value = start + image.nbytes
        return image

    def _has(self, name: bytes) -> bool:
        while name not in self._images and self._indexed < self._end.value:
            memory = self._memory.create_memoryview()
            found, *shape = self.HEADER.unpack_from(memory, self._indexed)
            image = np.ndarray(shape, np.uint8, memory, self._indexed + self.HEADER.size)
            self._images[found] = image
            self._indexed += self.HEADER.size + image.nbytes
        return name in self._images
