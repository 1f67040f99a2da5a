"""Replicates side by side, as GraphPad Prism takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .series import Series, group_title

# Excel's last column.
_MOST_COLUMNS = 16384


def by_level(curves: Sequence[Series]) -> pd.DataFrame:
    """Prism's XY table: a row for each dose or time, and as many columns for every curve."""
    levels = np.unique(np.concatenate([series.x for series in curves]))
    width = max(np.unique(s.x, return_counts=True)[1].max(initial=1) for s in curves)
    curves = curves[: (_MOST_COLUMNS - 1) // width]
    units = {series.unit for series in curves}
    shared = units.pop() if len(units) == 1 else ""
    blocks, headings = [levels[:, None]], [_with_unit(curves[0].axis.capitalize(), shared)]
    for series in curves:
        block = np.full((len(levels), width), np.nan)
        turn = pd.Series(series.x).groupby(series.x).cumcount().to_numpy()
        scale = 1 if series.total is None else 100
        block[np.searchsorted(levels, series.x), turn] = scale * series.y
        blocks.append(block)
        title = group_title(series.group) or series.response
        headings += [_with_unit(title, "" if shared else series.unit)] * width
    return pd.DataFrame(np.hstack(blocks), columns=headings)


def by_treatment(titles: Sequence[str], values: Sequence[np.ndarray]) -> pd.DataFrame:
    """Prism's column table: a column for each treatment, with its replicates below."""
    return pd.DataFrame(map(list, values), index=list(titles)).T


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
