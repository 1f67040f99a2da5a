"""The growth rates of followed spores, by replicate and by treatment."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .grouping import Grouping, group_numbers
from .histories import Histories
from .intervals import mean_interval

_COLUMNS = ["growth_rate", "growth_rate_lower", "growth_rate_upper"]


def by_replicate(grouping: Grouping, histories: Mapping[str, Histories]) -> list[list[Histories]]:
    """`histories` are by the image that stands for each series in the sheet."""
    sheet = grouping.sheet
    names = sheet["image"].groupby(group_numbers(sheet, grouping.replicate))
    return [[histories[name] for name in own] for _, own in names]


def with_growth_rates(
    replicates: pd.DataFrame,
    treatments: pd.DataFrame,
    grouping: Grouping,
    histories: Mapping[str, Histories],
    unit: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean is over the spores that germinated. With no `unit`, rates may not be pooled."""
    rates = [
        np.concatenate([one.growth_rates[one.counted & bool(unit)] for one in each])
        for each in by_replicate(grouping, histories)
    ]

    def joined(table: pd.DataFrame, groups: Sequence[Sequence[int]]) -> pd.DataFrame:
        means = [mean_interval([rates[row] for row in rows])[:3] for rows in groups]
        return table.assign(**pd.DataFrame(means, columns=_COLUMNS), growth_unit=unit)

    numbers = group_numbers(replicates, grouping.treatment)
    return (
        joined(replicates, [[row] for row in replicates.index]),
        joined(treatments, [list(rows.index) for _, rows in numbers.groupby(numbers)]),
    )
