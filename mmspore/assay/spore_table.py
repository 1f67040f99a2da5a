"""The rows of spores.csv, a few fields at a time, so that memory stays level."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mmspore.records import KEYPOINT_NAMES, NO_TRACK, Field

from .spores import Spores

_ROWS_A_FRAME = 20_000
_POINT_COLUMNS = [f"{name.lower()}_{axis}" for name in KEYPOINT_NAMES for axis in "xy"]
_LENGTH_COLUMNS = [
    *("body_length", "tube_length", "degree"),
    *("traced_tube_length", "traced_degree", "branch_length"),
]
_SHAPE_COLUMNS = ["longest_tube", "body_width", "body_area"]


def spore_frames(
    measured: Iterable[tuple[Field, Spores]], units: Mapping[str, str]
) -> Iterator[pd.DataFrame]:
    """Frames with one row per spore. `units` is the unit of lengths, by image."""
    batch, rows = [], 0
    for field, spores in measured:
        batch.append((field, spores))
        rows += len(field.objects) + 1  # Empty fields take memory too.
        if rows >= _ROWS_A_FRAME:
            yield _frame(batch, units)
            batch, rows = [], 0
    if batch:
        yield _frame(batch, units)


def _frame(batch: Sequence[tuple[Field, Spores]], units: Mapping[str, str]) -> pd.DataFrame:
    fields, spores = zip(*batch, strict=True)
    objects = [field.objects for field in fields]
    counts = [len(each) for each in objects]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in spores])

    def by_image(texts: list[str]) -> np.ndarray:
        return np.array(texts, object).repeat(counts)

    # Labels have no score.
    scores = [np.full(len(o), np.nan) if o.class_scores is None else o.scores for o in objects]
    boxes = np.concatenate([each.boxes for each in objects])
    places = np.hstack([boxes, joined("points").reshape(-1, 8)]).round(3)
    flags = np.full(len(boxes), "", object)
    for name in spores[0].flags:
        raised = np.concatenate([each.flags[name] for each in spores])
        flags[raised] = np.where(flags[raised] == "", name, flags[raised] + f";{name}")
    tracks = {}
    if "frame" in fields[0].notes:
        numbers = pd.Series(np.concatenate([each.tracks for each in objects]), dtype="Int64")
        tracks["track"] = numbers.mask(numbers == NO_TRACK)
    return pd.DataFrame(
        {
            "image": by_image([field.name for field in fields]),
            "spore": np.concatenate([each.numbers for each in objects]),
            "class": np.concatenate(
                [np.array(f.classes, object)[f.objects.labels] for f in fields]
            ),
            "germinated": pd.array(joined("germinated"), "Int64"),
            "score": np.concatenate(scores, dtype=float).round(4),
            **dict(zip(["x0", "y0", "x1", "y1", *_POINT_COLUMNS], places.T, strict=True)),
            **{name: joined(name) for name in _LENGTH_COLUMNS},
            "unit": by_image([units[field.name] for field in fields]),
            "counted": joined("counted").astype(int),
            "flags": flags,
            **{name: pd.array(joined(name), "Int64") for name in ("tubes", "tips")},
            **{name: joined(name) for name in _SHAPE_COLUMNS},
            **tracks,
        }
    )
