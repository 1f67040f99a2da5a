"""Each image's overlay and label file. They wait in the hidden folder until the run is whole."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from mmspore import __version__
from mmspore.io.images import write_image
from mmspore.io.labels.labelme import is_untouched_prediction, stand_in, write_labelme
from mmspore.io.results.folder import FORMAT_VERSION, LABELS, OVERLAYS, PRIVATE, ResultFolder
from mmspore.io.results.store import digest, image_stamp
from mmspore.records import Field
from mmspore.visualization.overlays import Layer, draw_overlay

from .sources import ImageError, Pixels, Source

log = logging.getLogger(__name__)


class ImageFiles:
    """`prepare`, `keep` and `write` take a field, its pixels, and a key that stands for it."""

    def __init__(
        self,
        source: Source,
        folder: ResultFolder,
        label_files: Mapping[str, str],
        layers: Callable[[Field], Sequence[Layer]],
        style: object,
    ) -> None:
        self._folder, self._layers, self._germinated = folder, layers, source.germinated
        self._source = source
        self._style = digest(style, FORMAT_VERSION, __version__)
        self._label_files = label_files
        if not label_files:
            folder.spare(LABELS)
        self._undrawn: list[str] = []
        self._corrected: list[str] = []
        # Names below the result folder, by image.
        self.overlays: dict[str, str] = {}

    def prepare(self, field: Field, pixels: Pixels, key: str) -> None:
        """The part of a rank other than 0, which writes only inside the hidden folder."""
        # An image that needed no decoding is already done, perhaps by rank 0.
        if pixels.cache_info().currsize:  # type: ignore[attr-defined]
            for file, picture_key in self._pictures(field, key).items():
                self._draw(field, pixels, file, picture_key)

    def keep(self, field: Field, pixels: Pixels, key: str) -> None:
        """Keep the files that are still current, and write none."""
        for file, picture_key in self._pictures(field, key).items():
            self._folder.keep(file, picture_key)
        self._keeps_labels(field, self._labels_key(field, key))
        if (own := self._label_files.get(field.name)) and (picture := stand_in(field, own)):
            self._folder.spare(picture)

    def write(self, field: Field, pixels: Pixels, key: str) -> None:
        for file, picture_key in self._pictures(field, key).items():
            if not self._folder.keep(file, picture_key):
                if not self._draw(field, pixels, file, picture_key):
                    break
                self._folder.add(file, picture_key)
        else:
            self.overlays[field.name] = _overlay_file(field.name)
        if not self._keeps_labels(field, key := self._labels_key(field, key)):
            file = self._label_files[field.name]
            write_labelme(field, self._folder.waiting(key, ".json"), self._folder.path / file)
            self._folder.add(file, key)
        self._add_stand_in(field, pixels)

    def _add_stand_in(self, field: Field, pixels: Pixels) -> None:
        file = self._label_files.get(field.name)
        if file and (picture := stand_in(field, file)):
            key = digest(picture, field.image, image_stamp(field.path))
            if not self._folder.keep(picture, key):
                with suppress(ImageError):
                    write_image(self._folder.waiting(key, ".jpg"), pixels())
                    self._folder.add(picture, key)

    def announce(self) -> None:
        if self._undrawn:
            count, example = len(self._undrawn), min(self._undrawn)
            log.warning("%d images have no overlay, such as %s", count, example)
        if self._corrected:
            where = self._folder.path / LABELS
            log.info("Took in the corrections of %d files in %s.", len(self._corrected), where)

    def _pictures(self, field: Field, key: str) -> dict[str, str]:
        """The key of each file. The report shows the image without its marks too."""
        unmarked = digest(self._source.key(field.name), "unmarked")
        return {
            _overlay_file(field.name): digest(key, self._style),
            unmarked_file(field.name): unmarked,
        }

    def _draw(self, field: Field, pixels: Pixels, file: str, key: str) -> bool:
        if not (path := self._folder.waiting(key, ".jpg")).is_file():
            try:
                picture = pixels()
                if file == _overlay_file(field.name):
                    picture = draw_overlay(picture, self._layers(field), field.objects.boxes)
                write_image(path, picture)
            except ImageError as error:  # Labels can be counted without their image.
                self._undrawn.append(str(error))
        return path.is_file()

    def _labels_key(self, field: Field, key: str) -> str:
        return digest(key, FORMAT_VERSION, self._germinated, str(field.path.absolute()))

    def _keeps_labels(self, field: Field, key: str) -> bool:
        """Whether the label file needs no writing."""
        if (file := self._label_files.get(field.name)) is None:
            return True
        if self._folder.is_edited(file):
            # Labelme saves a file anew even if nothing in it was changed.
            if is_untouched_prediction(self._folder.path / file):
                self._folder.adopt(file)
            else:
                self._folder.spare(file)
                self._corrected.append(file)
                return True
        return self._folder.keep(file, key)


def _overlay_file(name: str) -> str:
    return f"{OVERLAYS}/{name}.jpg"


def unmarked_file(name: str) -> str:
    return f"{PRIVATE}/unmarked/{name}.jpg"


def label_files(names: Iterable[str]) -> dict[str, str]:
    """Labelme looks for a.json beside a.png; only images that share a stem keep their suffix."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {n: f"{LABELS}/{s if uses[s.casefold()] == 1 else n}.json" for n, s in stems.items()}
