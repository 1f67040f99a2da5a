"""What a row or a switch changes, from runs that share their seed and fold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real

import pandas as pd
from scipy import stats

from .lines import REPEAT, Line

# A row named "YOLOv8 + MFF + PIoU" is YOLOv8 with two switches on.
JOIN = " + "


def find_base(names: Sequence[str]) -> str:
    """The first row that another adds a switch to, or else the first."""
    extended = (name for name in names if any(other.startswith(name + JOIN) for other in names))
    return next(extended, names[0])


def find_effects(
    lines: Sequence[Line], columns: Sequence[str], base: str, folds: int | None
) -> pd.DataFrame:
    """A line for each comparison and column, with its mean and 95% interval."""
    by_class: dict[str | None, dict[str, Line]] = defaultdict(dict)
    for line in lines:
        by_class[line.labels.get("class")][line.labels["model"]] = line
    found = []
    for label, rows in by_class.items():
        comparisons = [("row", name, [(name, base)]) for name in rows if name != base]
        comparisons += [("switch", *switch) for switch in _switches(list(rows))]
        figures = {column: _by_repeat(rows, column) for column in columns}
        for kind, name, pairs in comparisons:
            about = {"kind": kind, "name": name} | ({"class": label} if label else {})
            for column in columns:
                if effect := mean_difference(figures[column], pairs, folds):
                    found.append(about | dict(column=column, **effect))
    return pd.DataFrame(found)


def mean_difference(
    figures: pd.DataFrame, pairs: Sequence[tuple[str, str]], folds: int | None
) -> dict[str, float] | None:
    """The mean of first minus second over `pairs` of columns; `figures` has a line a repeat.

    Its error is the residual of a randomised-block design, which for one pair is the paired t.
    """
    figures = figures.reindex(columns=[name for pair in pairs for name in pair]).dropna()
    repeats, rows = figures.shape
    if repeats < 2:
        return None
    means = figures.mean()
    residuals = (figures - means).sub((figures - means).mean(axis=1), axis=0)
    freedom = (repeats - 1) * (rows - 1)
    # Folds share training images, so their differences are alike (Nadeau and Bengio, 2003).
    share = 1 / repeats + (1 / (folds - 1) if folds else 0)
    variance = (residuals**2).sum().sum() / freedom * share * 2 / len(pairs)
    effect = sum(means[first] - means[second] for first, second in pairs) / len(pairs)
    reach = stats.t.ppf(0.975, freedom) * variance**0.5
    interval = dict(low=effect - reach, high=effect + reach)
    return dict(effect=effect, **interval, pairs=len(pairs), repeats=repeats)


def _switches(names: Sequence[str]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each switch that alone tells two or more pairs of rows apart, with those pairs."""
    rows = {frozenset(name.split(JOIN)): name for name in names}
    for switch in dict.fromkeys(part for name in names for part in name.split(JOIN)[1:]):
        pairs = [
            (name, rows[parts - {switch}])
            for parts, name in rows.items()
            if switch in parts and parts - {switch} in rows
        ]
        if len(pairs) > 1:
            yield switch, pairs


def _by_repeat(rows: Mapping[str, Line], column: str) -> pd.DataFrame:
    values = {
        name: {run[REPEAT]: run[column] for run in line.seeds if isinstance(run.get(column), Real)}
        for name, line in rows.items()
    }
    return pd.DataFrame(values, dtype=float)
