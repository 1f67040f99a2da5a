"""What makes a count less certain: blur and clumps. Neither looks at whether a spore germinated."""

import numpy as np

from mmspore.records import Field
from mmspore.records.geometry import box_centres, box_sizes

# In percent of the spores' size. Sharp fields, real or simulated, seldom read more.
MOST_BLUR = 2.5
# Any camera blurs by a pixel or so, which is much of a small spore.
MOST_BLUR_PX = 1.6
# Past both of these, models lose a tenth to all of the spores. No sharp real field has got there.
COUNTABLE_BLUR, COUNTABLE_BLUR_PX = 3.0, 1.8


def is_blurred(field: Field) -> bool:
    return field.notes.get("blur", 0) > MOST_BLUR and field.notes["blur_px"] > MOST_BLUR_PX


def is_too_blurred(field: Field) -> bool:
    """For a model. What a person has marked, they could see."""
    blur, blur_px = field.notes.get("blur", 0), field.notes.get("blur_px", 0)
    return field.origin == "predicted" and blur > COUNTABLE_BLUR and blur_px > COUNTABLE_BLUR_PX


def in_clumps(boxes: np.ndarray) -> np.ndarray:
    """(N,) mask of the boxes whose inscribed ellipse touches another's."""
    order = np.argsort(boxes[:, 0])
    boxes, touching = boxes[order], np.zeros(len(boxes), bool)
    centres, sizes = box_centres(boxes), box_sizes(boxes)
    # A sweep along x: each box against its next neighbour, the one after, and so on.
    for gap in range(1, len(boxes)):
        if touching.all() or (boxes[gap:, 0] > boxes[:-gap, 2]).all():
            break
        apart = 2 * (centres[gap:] - centres[:-gap]) / (sizes[gap:] + sizes[:-gap] + 1e-9)
        pairs = (apart**2).sum(axis=1) <= 1
        touching[gap:] |= pairs
        touching[:-gap] |= pairs
    return touching[np.argsort(order)]
