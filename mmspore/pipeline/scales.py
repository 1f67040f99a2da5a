"""The scale of a run's images: found once for each image size and calibration, then kept."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from mmspore.errors import UserError
from mmspore.inference.scale import Loader, spread_sample
from mmspore.io.images import image_info
from mmspore.io.results.store import Store, digest, image_stamp
from mmspore.records import ImageRef

log = logging.getLogger(__name__)

# Width, height and the file's own calibration, which tells objectives apart.
_Kind = tuple[int, int, float | None]


class Scales:
    """A stored scale holds while the images that it was judged by are there, unchanged. Adding
    images to a folder therefore does not have the others measured again.

    `estimate` gives the body length in a sample of images, and `key` stands for its model.
    """

    def __init__(
        self,
        images: Mapping[str, ImageRef],
        read: Callable[[str], np.ndarray],
        estimate: Callable[[Sequence[Loader]], float | None],
        store: Store,
        key: str,
    ) -> None:
        self._images, self._read, self._estimate = images, read, estimate
        self._store, self._key = store, key
        self._diameters: dict[str, float | None] = {}
        self._searching = threading.Lock()

    def expected(self, name: str) -> float | None:
        """The body length in px in images like this one. None if too few spores show."""
        with self._searching:
            if name not in self._diameters:
                kind, alike = self._groups.get(name, (None, [name]))
                self._diameters |= dict.fromkeys(alike, kind and self._settle(kind, alike))
            return self._diameters[name]

    @cached_property
    def _groups(self) -> dict[str, tuple[_Kind, list[str]]]:
        groups = defaultdict(list)
        for name, image in self._images.items():
            with suppress(UserError):  # Measuring the image will report it.
                info = image_info(image)
                groups[info.width, info.height, info.um_per_px].append(name)
        return {name: (kind, alike) for kind, alike in groups.items() for name in alike}

    def _settle(self, kind: _Kind, names: list[str]) -> float | None:
        key, size = digest(self._key, kind), kind[:2]
        known = self._store.load_data("scales", key)
        # Where nothing was found, images that came since may do better.
        if not (
            known
            and (known["diameter"] or known["images"] == len(names))
            and known["sample"] == self._stamps([n for n in known["sample"] if n in self._images])
        ):
            sample = [names[index] for index in spread_sample(len(names))]
            found = self._estimate([partial(self._read_or_blank, name, size) for name in sample])
            known = dict(diameter=found, images=len(names), sample=self._stamps(sample))
            self._store.save_data("scales", key, known)
        if known["diameter"]:
            log.info(
                "Spore bodies are about %.0f px long in the %d×%d images.", known["diameter"], *size
            )
        else:
            log.warning(
                "Too few spores show in the %d×%d images to judge their scale, so it is taken to "
                "be that of training. If spores were missed, give their length with --diameter.",
                *size,
            )
        return known["diameter"]

    def _stamps(self, names: list[str]) -> dict[str, str]:
        return {name: image_stamp(self._images[name].path) for name in names}

    def _read_or_blank(self, name: str, size: tuple[int, int]) -> np.ndarray:
        try:
            return self._read(name)
        except UserError:  # Measuring the image will report it.
            return np.zeros((size[1], size[0], 3), np.uint8)
