"""The few bodies that a user has marked, which tell `germling` what to look for."""

import math
from dataclasses import replace
from pathlib import Path

from mmspore.errors import UserError
from mmspore.inference.germlings import Examples, describe_examples
from mmspore.inference.spec import ModelSpec
from mmspore.io.files import file_digest
from mmspore.io.images import read_image
from mmspore.io.results.store import digest
from mmspore.records.classes import are_spores


def examples_digest(path: Path) -> str:
    """Of a label file, or of a folder of them."""
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    if not (files and files[0].is_file()):
        raise UserError(f"--examples {path}: no such Labelme file")
    return digest(*map(file_digest, files))


def read_examples(path: Path) -> Examples:
    from mmspore.io.labels import read_labels

    labelled = read_labels(path)
    if labelled.skipped:
        raise UserError(next(iter(labelled.skipped.values())))
    spores = are_spores(labelled.classes)
    marked = ((field, field.objects[spores[field.objects.labels]]) for field in labelled.fields)
    try:
        return describe_examples((read_image(f.image), bodies) for f, bodies in marked if bodies)
    except UserError as error:
        raise UserError(f"--examples {path}: {error}") from error


def with_examples(spec: ModelSpec, examples: Examples) -> ModelSpec:
    """A model that looks for bodies like these, at their scale."""
    length = examples.length * examples.zoom
    width = (examples.girth * examples.zoom) ** 2 / length
    return replace(
        spec,
        examples=examples.to_dict(),
        diameter=round(examples.length, 1),
        body_size=length,
        body_box=math.hypot(length, width),  # An ellipse's box has this diagonal, however it lies.
        class_shares=None,
    )
