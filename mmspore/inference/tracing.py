"""The tubes of spores that have four points, from the maps of a germling network."""

from dataclasses import replace

import numpy as np

from mmspore.errors import UserError
from mmspore.records import Objects, Tubes
from mmspore.records.geometry import body_lengths, enclosing_box, tube_lengths

from .germlings import describe_examples, trace_tubes
from .runtime import Runtime

# In body lengths: how far a body reaches beyond the box of its Heads.
_BODY_MARGIN = 0.15


def with_traced_tubes(
    tracer: Runtime, image: np.ndarray, objects: Objects, tails_are_final: bool
) -> Objects:
    """A person's Tails are final. A model's often stop short of a long or curled tube's tip."""
    assert objects.keypoints is not None
    bodies = body_lengths(objects.keypoints)
    grown = np.isfinite(bodies) & (tube_lengths(objects.keypoints).sum(axis=1) > 0)
    # Boxes may hold the tubes, and the network must be shown bodies alone.
    near = enclosing_box(objects.keypoints[grown, :2])
    near += _BODY_MARGIN * bodies[grown, None] * np.array([-1, -1, 1, 1])
    boxes = objects.boxes[grown]
    boxes = near.clip(np.tile(boxes[:, :2], 2), np.tile(boxes[:, 2:], 2))
    try:
        examples = describe_examples([(image, Objects(boxes, objects.labels[grown]))])
    except UserError:  # Nothing has germinated, or the bodies are too small to show a tube.
        return replace(objects, tubes=Tubes.pack([()] * len(objects)))
    final = np.full(len(objects), tails_are_final)
    return replace(objects, tubes=trace_tubes(tracer, image, objects, grown, examples, final))
