"""What is drawn over a stem section."""

import numpy as np

from mmspore.assay.stems import BUNDLE_KINDS, object_parts
from mmspore.records import Field

from .overlays import BLUE, ORANGE, PINK, YELLOW, Layer, box_outlines

LEGEND = {"small bundle": ORANGE, "big bundle": BLUE, "cavity": PINK, "stem": YELLOW}
PART_NAMES = dict(zip(("small", "big", "in", "out"), LEGEND, strict=True))
PART_COLOURS = {part: LEGEND[name] for part, name in PART_NAMES.items()}


def stem_layers(field: Field) -> list[Layer]:
    """Contours where there are any, and otherwise boxes. Bundles are numbered as in their table."""
    objects, parts = field.objects, object_parts(field)
    outlines = list(box_outlines(objects.boxes))
    if objects.contours is not None:
        pairs = zip(objects.contours, outlines, strict=True)
        outlines = [contour if len(contour) else box for contour, box in pairs]
    numbers = np.isin(parts, BUNDLE_KINDS).cumsum()
    return [
        Layer(
            colour,
            [outlines[index] for index in np.flatnonzero(parts == part)],
            closed=True,
            numbers=numbers[parts == part] if part in BUNDLE_KINDS else (),
        )
        for part, colour in PART_COLOURS.items()
    ]
