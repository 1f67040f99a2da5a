"""What a germling model remembers of the species that it is trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmspore.datasets import sizes
from mmspore.errors import UserError
from mmspore.inference.germlings import Examples, describe_examples
from mmspore.inference.spec import ModelSpec
from mmspore.inference.views import clear_of_edges
from mmspore.io.images import read_image
from mmspore.records import Field, Objects
from mmspore.simulation.species import SPECIES

_FIELDS, _BODIES = 8, 2


def describe_species(
    spec: ModelSpec, fields: Sequence[Field], data: Mapping[str, Any]
) -> ModelSpec:
    """`spec` with examples and sizes, so that users need give none; unless it is of any species."""
    if len(spec.classes) > 2 or (len(spec.classes) == 2 and len(spec.germinated or ()) != 1):
        raise UserError(
            f"the labels have the classes {', '.join(spec.classes)}, and a germling model learns "
            "one class, or two of which one means germinated (name it with --germinated)"
        )
    lined = [field.objects.tubes is not None and field.objects.tubes.tips.any() for field in fields]
    grown = [sizes.has_tubes(field, spec.germinated).any() for field in fields]
    spec = replace(spec, tubes_decide=bool(sum(lined) > sum(grown) / 2))
    if not data.get("path") and SPECIES[data["simulated"]["kind"]].open_ended:
        return replace(spec, trained_on=data.get("name") or "simulated fields of any species")
    if sizes.boxes_hold_tubes(fields, spec.germinated):
        raise UserError("a germling model needs boxes round the bodies only, and these hold tubes")
    diameters = sizes.given_or_labelled(data, fields, spec.germinated)
    usual = np.argsort(abs(diameters - np.median(diameters)), kind="stable")
    chosen = [index for index in usual if len(fields[index].objects)][:_FIELDS]
    examples = examples_of([fields[index] for index in chosen], _BODIES)
    if spec.simulated:  # Real spores have their shape, but not their look.
        examples = replace(examples, pictures=())
    body_size = round(float(np.median(diameters)) * examples.zoom, 1)
    spec = sizes.describe_bodies(spec, fields, diameters, body_size)
    return replace(spec, examples=examples.to_dict())


def examples_of(fields: Sequence[Field], count: int) -> Examples:
    """From the first `count` whole bodies of each field."""
    return describe_examples((read_image(field.image), _whole(field)[:count]) for field in fields)


def _whole(field: Field) -> Objects:
    whole = clear_of_edges(field.objects.boxes, field.width, field.height)
    return field.objects[whole] if whole.any() else field.objects
