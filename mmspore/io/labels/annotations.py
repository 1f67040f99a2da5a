"""What a label file says about one image, before it is checked. Every format is read into this."""

import json
import math
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmspore.errors import UserError
from mmspore.io.files import read_text
from mmspore.records import KEYPOINT_NAMES, NO_TRACK, ImageRef, Origin, class_key
from mmspore.records.lines import Tree

# One JSON file may hold a whole set, or an image. The other formats hold an image's labels.
MAX_JSON_BYTES, MAX_LABEL_BYTES = 1_000_000_000, 50_000_000
# Values in one image's JSON file. Each takes some 200 bytes once read, however short its text.
MAX_LABELME_VALUES = 3_000_000
MAX_MASK_PIXELS = 160_000_000
TOO_DEEP = "nested too deeply to be a label file"
_POINT_INDEX = {class_key(name): index for index, name in enumerate(KEYPOINT_NAMES)}


@dataclass(eq=False)
class Shape:
    label: str
    # x0, y0, x1, y1.
    box: tuple[float, float, float, float]
    # (P, 2).
    contour: np.ndarray | None = None
    # (4, 2), NaN where missing.
    keypoints: np.ndarray | None = None
    tubes: Tree = field(default_factory=list)
    # What ties points and tubes to it in the file. In our own files it is the object's id.
    group: str | None = None
    by_person: bool = True
    track: int = NO_TRACK

    def __str__(self) -> str:
        return f"{self.label!r} at ({self.box[0]:.0f}, {self.box[1]:.0f})"

    @property
    def has_points(self) -> bool:
        return self.keypoints is not None and not np.isnan(self.keypoints).all()

    @classmethod
    def around(cls, label: str, xs: list[float], ys: list[float], outline: bool = False) -> "Shape":
        """The shape that encloses points given in any order; `outline` keeps them too."""
        if not label:
            raise ValueError("an object has no class name")
        if not math.isfinite(sum(xs) + sum(ys)):
            raise ValueError(f"a coordinate of {label!r} is not a number")
        contour = np.column_stack([xs, ys]) if outline else None
        return cls(label, (min(xs), min(ys), max(xs), max(ys)), contour)


@dataclass(eq=False)
class Annotation:
    source: Path
    image: Path
    shapes: list[Shape]
    # The width and height that the file records, if it does.
    size: tuple[int, int] | None = None
    # Coordinates are fractions of the image's width and height.
    relative: bool = False
    classes: tuple[str, ...] = ()
    split: str | None = None
    name: str | None = None
    origin: Origin = "labelled"
    partial: bool = False
    # An export lists the image with nothing on it, whether it is empty or nobody has reached it.
    unmarked: bool = False
    # Which picture of the file is meant: ImageRef's other arguments.
    plane: dict[str, Any] = field(default_factory=dict)
    # The parts of Objects that our own file says it has, though they may be empty.
    parts: tuple[str, ...] = ()

    @property
    def picture(self) -> ImageRef:
        return ImageRef(self.image, **self.plane)


@dataclass(eq=False)
class Reading:
    """All that one format's reader found."""

    annotations: list[Annotation] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # Why each label file, or image named in one, had to be left out.
    skipped: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def skipping_if_bad(self, path: Path) -> Iterator[None]:
        """One bad file is reported, and does not hide the others."""
        try:
            yield
        except UserError as error:
            self.skipped[path] = str(error)
        except KeyError as error:
            self.skipped[path] = f"{path}: {error} is missing"
        except RecursionError:
            self.skipped[path] = f"{path}: {TOO_DEEP}"
        except MemoryError:
            self.skipped[path] = f"{path}: too large for this computer's memory"
        except (ValueError, TypeError, AttributeError, IndexError, OverflowError, OSError) as error:
            self.skipped[path] = f"{path}: cannot read it as labels ({error})"


def class_name(value: Any) -> str:
    """One form for names that look alike: macOS stores `é` as two characters."""
    text = "" if value is None else str(value).replace("\0", "")
    return unicodedata.normalize("NFC", " ".join(text.split()))


def point_index(name: str) -> int | None:
    """Where a point belongs among the four, however its name is typed."""
    return _POINT_INDEX.get(class_key(name))


def recorded_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None where a tool has left the size blank or 0."""
    size = round(float(width or 0)), round(float(height or 0))
    return size if min(size) > 0 else None


def no_points() -> np.ndarray:
    return np.full((len(KEYPOINT_NAMES), 2), np.nan)


def read_label_json(path: Path) -> Any:
    text = read_text(path, MAX_JSON_BYTES)
    if '"shapes"' in text and text.count(",") > MAX_LABELME_VALUES:
        raise UserError(f"{path}: past the limit of {MAX_LABELME_VALUES:,} values for one image")
    try:
        return json.loads(text)
    except ValueError as error:
        raise UserError(f"{path}: not valid JSON ({error})") from error
    except RecursionError as error:
        raise UserError(f"{path}: {TOO_DEEP}") from error


def read_label_lines(path: Path) -> list[str]:
    """Every line, stripped, so that positions give line numbers."""
    return [line.strip() for line in read_text(path, MAX_LABEL_BYTES).splitlines()]
