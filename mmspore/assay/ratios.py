"""EC50 ratios and resistance factors, taken within experiments where the curves share some."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from mmspore.errors import UserError
from mmspore.io.tables.cells import folded

from .effects import OK, Effect, FittedSeries, bounded
from .experiments import Repeats, combine
from .intervals import BETWEEN_EXPERIMENTS, BETWEEN_REPLICATES, COUNTING_ERROR
from .scatter import Error, summed_df
from .series import ALL

# Beyond this many isolates or compounds, each is compared with the first instead of with all.
ALL_PAIRS_UP_TO = 10
COMPARED = ("isolate", "compound")


def families(curves: Sequence[Repeats], compared: str) -> list[list[Repeats]]:
    """The curves that differ only in `compared`, and have one unit of dose."""
    found = defaultdict(list)
    for one in curves:
        if compared in one.group:
            others = [item for item in one.group.items() if item[0] != compared]
            found[one.runs[0].series.unit, *others].append(one)
    return list(found.values())


def ratio_rows(curves: Sequence[Repeats], reference: str | None) -> list[dict[str, Any]]:
    rows, reference_found = [], False
    for compared in COMPARED:
        for family in families(curves, compared):
            names = [folded(str(one.group[compared])) for one in family]
            if reference and folded(reference) in names:
                base, reference_found = family[names.index(folded(reference))], True
                pairs = [(base, one) for one in family if one is not base]
            elif len(family) > ALL_PAIRS_UP_TO:
                base = next((one for one in family if one.overall.effects[50].error), family[0])
                pairs = [(base, one) for one in family if one is not base]
            else:
                pairs = list(combinations(family, 2))
            for bottom, top in pairs:
                names_row = {k: v for k, v in top.group.items() if k != compared} | dict(
                    response=top.runs[0].series.response,
                    compared=compared,
                    numerator=top.group[compared],
                    denominator=bottom.group[compared],
                )
                rows += [names_row | figures for figures in _pair_rows(top, bottom)]
    if reference and not reference_found:
        raise UserError(f"The reference '{reference}' is not an isolate or compound with a curve.")
    return rows


def _pair_rows(top: Repeats, bottom: Repeats) -> Iterator[dict[str, Any]]:
    """A row for each shared experiment, and one that combines several."""
    tops, bottoms = (
        {run.series.group.get("experiment"): run for run in one.runs} for one in (top, bottom)
    )
    shared = {name: _ratio(run, bottoms[name]) for name, run in tops.items() if name in bottoms}
    for name, (effect, basis) in shared.items():
        yield _row(effect, basis, name, 1, [])
    if not shared:
        yield _row(*_ratio(top.overall, bottom.overall), ALL, 0, ["different_experiments"])
    elif len(shared) > 1:
        together = combine([effect for effect, _ in shared.values()])
        basis = next((basis for effect, basis in shared.values() if effect.error), "")
        basis = BETWEEN_EXPERIMENTS if together.count > 1 else basis
        row = _row(together.effect, basis, ALL, together.count, together.flags)
        yield row | dict(disagreement_p=together.p_value)


def _ratio(top: FittedSeries, bottom: FittedSeries) -> tuple[Effect, str]:
    """The ratio, and the narrower kind of error that either EC50 allows for."""
    a, b = top.effects[50], bottom.effects[50]
    if not (a.error and b.error):
        if not (a.fitted and b.fitted):
            return Effect("not determined", fitted=False), ""
        return bounded(a.above / b.below, a.below / b.above if b.above else math.inf), ""
    correlation = 0.0
    if top.fit and bottom.fit:  # through a shared control
        _, mine, theirs = np.intersect1d(top.fitted_rows, bottom.fitted_rows, return_indices=True)
        correlation = a.error.parts[mine] @ b.error.parts[theirs]
    variance = a.error.se**2 + b.error.se**2 - 2 * correlation * a.error.se * b.error.se
    error = Error(math.sqrt(max(variance, 0)), summed_df([a.error, b.error]))
    kinds = [COUNTING_ERROR, BETWEEN_REPLICATES, BETWEEN_EXPERIMENTS]
    basis = min(top.basis, bottom.basis, key=kinds.index)
    return Effect(OK, a.value / b.value, a.value / b.value, error), basis


def _row(
    effect: Effect, basis: str, experiment: Any, count: int, flags: list[str]
) -> dict[str, Any]:
    return dict(
        experiment=experiment,
        experiments=count,
        ratio=effect.value,
        ratio_lower=effect.limits[0],
        ratio_upper=effect.limits[1],
        status=effect.status,
        interval=basis if effect.error else "",
        flags=";".join(flags),
    )
