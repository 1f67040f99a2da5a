"""What `germination` reads off the pixels once a field's spores are known: tubes and blur."""

from dataclasses import replace
from pathlib import Path

from mmspore import __version__
from mmspore.io.results.folder import PRIVATE
from mmspore.io.results.store import Record, RecordStore, digest
from mmspore.morphology.blur import measure_blur
from mmspore.morphology.tubes import trace_tubes
from mmspore.records import Field, Objects

from .sources import ImageError, Pixels, Source


class Examiner:
    """Adds `tubes` and the blur to a source's fields, predicted or labelled, and stores them."""

    def __init__(self, source: Source, out: Path) -> None:
        self._source = source
        self._store = RecordStore(out / PRIVATE / "examined")
        # Why an image could not be read, by its name.
        self.unread: dict[str, str] = {}

    def __call__(self, field: Field, pixels: Pixels | None) -> Field:
        key = digest(self._source.key(field.name), __version__, 3)
        record = self._store.load(key)
        if record is None:
            if pixels is None:
                return field
            try:
                record = _examine(field, pixels)
            except ImageError as error:  # Labels can be counted without their image.
                self.unread[field.name] = str(error)
                return field
            self._store.save(key, *record)
        objects = replace(field.objects, tubes=record.objects.tubes)
        return replace(field, objects=objects, notes={**field.notes, **record.notes})


def _examine(field: Field, pixels: Pixels) -> Record:
    image, objects, tubes = pixels(), field.objects, None
    if objects.keypoints is not None:
        tubes = trace_tubes(image, objects, complete=field.origin == "predicted")
    blur = measure_blur(image, objects.boxes, field.notes.get("diameter"))
    return Record(
        field.width, field.height, Objects(objects.boxes, objects.labels, tubes=tubes), blur
    )
