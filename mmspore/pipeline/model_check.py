"""Trying a model on a sample of the images, before any figure comes from it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from mmspore.assay.quality import is_blurred
from mmspore.errors import UserError
from mmspore.inference.confidence import Confidence
from mmspore.inference.parallel import in_parallel
from mmspore.inference.scale import spread_sample
from mmspore.io.images import write_image
from mmspore.io.results.folder import ResultFolder
from mmspore.records import Field
from mmspore.visualization.overlays import Layer, contact_sheet, draw_overlay

from .sources import ImageError, ModelSource

log = logging.getLogger(__name__)

PICTURE = "what_the_model_saw.jpg"
_LEAST_SPORES = 3
_PICTURED = 4
# Examples settle the species, so doubts are mostly about dirt. Only gross failure is refused.
_EXPECTED_WITH_EXAMPLES = 0.5
_OTHER_MODEL = (
    "Box a few spores in `mmspore review` or Labelme and give --model germling --examples FILE,"
)


def check_model(
    source: ModelSource,
    predicted: Callable[[str], Field],
    layers: Callable[[Field], Sequence[Layer]],
    folder: ResultFolder,
    trusted: bool,
) -> Confidence | None:
    """Refuse a model that does not suit the images, unless the user has `trusted` it.

    None if there is nothing to judge by. The sample stays in the store, so it costs no time.
    """
    if (expected := Confidence.expected_of(source.detector)) is None:
        return None
    if source.model.examples:
        expected = min(expected, _EXPECTED_WITH_EXAMPLES)

    def look(name: str) -> Field | None:
        with suppress(ImageError):  # Measuring the image will report it.
            return None if is_blurred(field := predicted(name)) else field
        return None

    names = list(source.images)
    fields = list(filter(None, in_parallel(look, [names[n] for n in spread_sample(len(names))])))
    if not fields:
        return None
    sure, candidates = (round(sum(f.notes[n] for f in fields)) for n in ("sure", "candidates"))
    # A germling model of one species leaves others alone, but may take a tube or two for spores.
    is_specialist = source.detector.task == "germlings" and not source.model.examples
    confidence = Confidence(sure, candidates, expected, _LEAST_SPORES if is_specialist else 1)
    if confidence.suits:
        return confidence
    model = Path(source.model.settings["model"]).name
    cause = f"the model {model} does not suit these images: in {len(fields)} of them, {confidence}."
    if trusted:
        log.warning("Warning: %s Its figures are probably wrong.", cause)
        return confidence
    fields.sort(key=lambda field: field.notes["sure"] - field.notes["candidates"])
    pictures = [
        draw_overlay(source.read(field.name), layers(field), field.objects.boxes)
        for field in fields[:_PICTURED]
    ]
    write_image(folder.path / PICTURE, contact_sheet(pictures))
    folder.adopt(PICTURE)  # so that the next run which succeeds clears it
    advice = "Mark more examples, at this magnification," if source.model.examples else _OTHER_MODEL
    raise UserError(
        f"{cause} {folder.path / PICTURE} shows what it found.\n{advice} or fine-tune a model on "
        "your own labels. If the picture is right, give --trust-model."
    )
