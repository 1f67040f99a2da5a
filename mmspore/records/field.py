"""One image and what is in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .image_ref import ImageRef
from .objects import Objects

# "predicted" lasts until a person has checked the whole field.
Origin = Literal["labelled", "predicted", "simulated"]


@dataclass(frozen=True, eq=False)
class Field:
    """A microscope field or a stem section."""

    # The image's path below the input folder, with forward slashes. Unique within a set.
    name: str
    image: ImageRef
    width: int
    height: int
    classes: tuple[str, ...]
    objects: Objects
    origin: Origin = "labelled"
    # Figures of the image as a whole, such as `diameter` and `blur`.
    notes: Mapping[str, float] = field(default_factory=dict)
    # Only some of its spores are marked, so the rest of the image is not known to be background.
    partial: bool = False

    @property
    def path(self) -> Path:
        return self.image.path
