"""What a row found, and its Markdown."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from .processes import Cost

# Each figure's heading and format.
_COLUMNS = {
    "seconds": ("Wall s", ".2f"),
    "cpu_seconds": ("CPU s", ".1f"),
    "images_per_second": ("Images/s", ".2f"),
    "ms_per_image": ("ms an image", ".2f"),
    "peak_mb": ("Peak MB", ".0f"),
    "AP50": ("AP50", ".3f"),
    "count_error": ("Count error, %", ".1f"),
    "rate_error": ("Rate error, points", ".1f"),
}
_RELATIONS = {"≥": operator.ge, "≤": operator.le}

Line = dict[str, Any]


def line(run: str, cost: Cost | None = None, **figures: float) -> Line:
    return {"run": run, **(asdict(cost) if cost else {}), **figures}


@dataclass(frozen=True)
class Target:
    figure: str
    # NaN if it was not measured.
    value: float
    relation: str
    limit: float

    @property
    def verdict(self) -> str:
        if math.isnan(self.value):
            return "unmeasured"
        return "met" if _RELATIONS[self.relation](self.value, self.limit) else "**missed**"


@dataclass
class RowResult:
    notes: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    failed: bool = False


def least(lines: Iterable[Line], figure: str = "seconds") -> float:
    return min((each[figure] for each in lines if figure in each), default=math.nan)


def as_frame(results: Mapping[str, RowResult]) -> pd.DataFrame:
    lines = [{"row": name, **each} for name, result in results.items() for each in result.lines]
    return pd.DataFrame(lines, columns=["row", "run", *_COLUMNS])


def as_markdown(heading: str, results: Mapping[str, RowResult]) -> str:
    summary = []
    for name, result in results.items():
        for target in result.targets:
            wanted = f"{target.relation} {target.limit:g}"
            value = _number(target.value, ".3g" if target.value < 999 else ".0f")
            summary.append([f"`{name}`", target.figure, wanted, value, target.verdict])
        if result.failed or not result.lines:
            summary.append([f"`{name}`", "", "", "", "failed" if result.failed else "unmeasured"])
    parts = [heading, _table(["Row", "Figure", "Target", "Measured", "Verdict"], summary)]
    for name, result in results.items():
        parts += [f"### `{name}`", " ".join(result.notes)]
        shown = [key for key in _COLUMNS if any(key in each for each in result.lines)]
        rows = [
            [each["run"], *(_number(each.get(key, math.nan), _COLUMNS[key][1]) for key in shown)]
            for each in result.lines
        ]
        if rows:
            parts.append(_table(["Run", *(_COLUMNS[key][0] for key in shown)], rows))
    return "\n\n".join(parts) + "\n"


def _number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])
