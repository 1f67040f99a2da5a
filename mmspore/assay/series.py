"""The replicates of one curve, and its name in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

# A response counts as rising once the top dose gives this many times the control.
_RISE = 1.5
# The `experiment` of a row that combines several.
ALL = "all"


@dataclass(frozen=True, eq=False)
class Series:
    """The replicates of one curve, controls included."""

    # The values of the columns that name it.
    group: Mapping[str, Any]
    # "dose" or "time".
    axis: str
    unit: str
    response: str
    x: np.ndarray
    # Shares for counts.
    y: np.ndarray
    total: np.ndarray | None
    replicates: np.ndarray | None
    # Positions in the table that it came from.
    rows: np.ndarray
    # The name of its control.
    control: str = ""

    def mean(self, chosen: np.ndarray) -> float:
        weights = None if self.total is None else self.total[chosen]
        return float(np.average(self.y[chosen], weights=weights))

    @cached_property
    def means(self) -> dict[float, float]:
        """By dose or time, in rising order."""
        return {level: self.mean(self.x == level) for level in np.unique(self.x)}

    @property
    def replicated(self) -> bool:
        return len(self.means.keys() - {0}) * 1.5 <= (self.x > 0).sum()

    @property
    def rising(self) -> bool:
        if self.axis == "time" or not self.means:
            return self.axis == "time"
        first, last = self.means[min(self.means)], self.means[max(self.means)]
        # Against a control, a small rise is an inactive compound: its EC50 is above the top dose.
        return last > first + (abs(first) * (_RISE - 1) if 0 in self.means else 0)


def group_title(group: Mapping[str, Any]) -> str:
    """A curve's group in words, such as `Tebuconazole on B05, 6 h, experiment 2`."""
    parts, group = [], dict(group)
    if group.get("isolate") and group.get("compound") and "dose" not in group:
        group["compound"] = f"{group['compound']} on {group.pop('isolate')}"
    for column in sorted(group, key=lambda column: column == "experiment"):
        value = group[column]
        text = f"{value:g}" if isinstance(value, float) else str(value)
        unit = group.get({"dose": "unit", "time": "time_unit"}.get(column, ""))
        if unit:
            parts.append(f"{text} {unit}")
        elif (column, text) == ("experiment", ALL):
            parts.append("all experiments")
        elif text and column not in ("unit", "time_unit"):
            named = column in ("isolate", "compound", "control_name")
            parts.append(text if named else f"{column} {text}")
    return ", ".join(parts)
