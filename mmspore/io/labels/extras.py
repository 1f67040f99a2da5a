"""What we keep in Labelme and COCO files that neither has a place for, under a key of our own."""

from dataclasses import asdict
from typing import Any

from mmspore.records import NO_TRACK, Field, ImageRef, Objects

from .annotations import Annotation, Shape

# Labelme keeps keys that it does not know when it saves a file, at the top and in each shape.
OUR_KEY = "mmspore"
_PARTS = ("tubes", "ids", "by_person", "tracks")


def field_extras(field: Field) -> dict[str, Any]:
    plain = asdict(ImageRef(field.path))
    extras = {
        "plane": _plane({key: at for key, at in asdict(field.image).items() if at != plain[key]}),
        "parts": [part for part in _PARTS if getattr(field.objects, part) is not None],
        "partial": bool(field.partial),
    }
    return {key: value for key, value in extras.items() if value}


def object_extras(objects: Objects, index: int) -> dict[str, Any]:
    columns = {"by_person": objects.by_person, "track": objects.tracks}
    return {key: column[index].item() for key, column in columns.items() if column is not None}


def read_field_extras(extras: dict[str, Any], into: Annotation) -> Annotation:
    into.plane = _plane(extras.get("plane", {}))
    into.parts, into.partial = tuple(extras.get("parts", ())), bool(extras.get("partial"))
    ImageRef(into.image, **into.plane)  # An unknown key is this file's fault, so it fails here.
    return into


def read_object_extras(extras: dict[str, Any], into: Shape) -> Shape:
    """A shape that has none was added by a person."""
    into.by_person = bool(extras.get("by_person", True))
    into.track = int(extras.get("track", NO_TRACK))
    return into


def _plane(arguments: dict[str, Any]) -> dict[str, Any]:
    return {key: at if isinstance(at, bool) else int(at) for key, at in arguments.items()}
