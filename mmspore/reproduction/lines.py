"""A table's content: lines of figures over seeds, with the published ones beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from mmspore.assay.stems import stem_part
from mmspore.records import class_key, germinated_classes

# The columns that say what a line is about, in the order in which they are shown.
LABELS = (
    *("model", "class", "subset", "set"),
    *("isolate", "compound", "magnification", "um_per_px", "time", "dose", "unit"),
)
# The key of a run's place among its row's seeds and folds, by which rows are paired.
REPEAT = "repeat"


@dataclass
class Line:
    labels: dict[str, str]
    # The figures of each seed and fold that finished.
    seeds: Sequence[Mapping[str, Any]] = ()
    # What is true of these figures: their data, split, hardware and pretraining.
    facts: dict[str, str] = field(default_factory=dict)
    failure: str = ""
    published: Mapping[str, str] = field(default_factory=dict)

    def summary(self, column: str) -> tuple[Any, float | None]:
        """The mean over seeds, or the text, and the standard deviation. None where unmeasured."""
        values = pd.Series([seed.get(column) for seed in self.seeds]).dropna()
        if len(values) < 2 or not pd.api.types.is_numeric_dtype(values):
            return next(iter(values), None), None
        return values.mean(), values.std()


def class_identity(name: str) -> str:
    """The same for `G` and `Germinated`, and for `small` and `SVB`."""
    germinated = germinated_classes([name])
    if germinated is None:
        return stem_part(name) or class_key(name)
    return "g" if germinated else "ng"


def add_published(lines: Sequence[Line], records: Sequence[Mapping[str, str]]) -> list[Line]:
    """Put each record beside the lines that have its labels, or else on a line of its own.

    A blank label suits any line. The records of a model that is no row of the table are dropped.
    """
    models = {line.labels["model"].casefold() for line in lines if "model" in line.labels}
    unmatched = []
    for record in records:
        labels = {key: record[key] for key in LABELS if record.get(key)}
        alike = [line for line in lines if all(_has(line, *label) for label in labels.items())]
        for line in alike:
            line.published = record
        if not alike and ("model" not in labels or labels["model"].casefold() in models):
            unmatched.append(Line(labels, published=record))
    return [*lines, *unmatched]


def _has(line: Line, key: str, value: str) -> bool:
    identity = class_identity if key == "class" else class_key
    return identity(line.labels.get(key, "")) == identity(value)


def label_text(value: object) -> str:
    """A sheet's cell as a label: 5.0 is `5`, and a blank is empty."""
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:g}"
    return str(value)


def counted(number: int | str, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
