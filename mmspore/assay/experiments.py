"""One figure from repeats of an experiment, with a random effect for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc

from .effects import OK, Effect, FittedSeries, bounded
from .intervals import BETWEEN_EXPERIMENTS
from .scatter import Error, summed_df
from .series import ALL, group_title

_DISAGREEMENT_P_VALUE = 0.05


@dataclass(frozen=True, eq=False)
class Combination:
    effect: Effect
    # How many experiments entered it.
    count: int
    # Of Cochran's Q. NaN where the result is a bound.
    p_value: float = math.nan
    disagree: bool = False
    # Whether an experiment could not be fitted at all.
    left_out: bool = False

    @property
    def flags(self) -> list[str]:
        raised = {"experiments_disagree": self.disagree, "experiment_left_out": self.left_out}
        return [flag for flag, holds in raised.items() if holds]


def combine(effects: Sequence[Effect], unit: str = "") -> Combination:
    """The mean of the effects' logarithms. If one has only one bound, so has their mean."""
    usable = [effect for effect in effects if effect.fitted]
    left_out = 0 < len(usable) < len(effects)
    if len(usable) < 2:
        return Combination((usable or effects)[0], len(usable), left_out=left_out)
    closed = all(0 < effect.above <= effect.below < math.inf for effect in usable)
    if closed and any(effect.error for effect in usable):
        # One that is only known to lie between two doses may lie anywhere between them.
        low, high = np.log([(effect.above, effect.below) for effect in usable]).T
        spreads = zip(usable, (high - low) / math.sqrt(12), strict=True)
        errors = [effect.error or Error(spread, math.inf) for effect, spread in spreads]
        mean, error, p = _random_effects((low + high) / 2, errors)
        effect = Effect(OK, math.exp(mean), math.exp(mean), error)
        return Combination(effect, len(usable), p, p < _DISAGREEMENT_P_VALUE, left_out)
    above, below = np.prod([(e.above, e.below) for e in usable], axis=0) ** (1 / len(usable))
    alike = len({effect.status for effect in usable}) == 1
    lows, highs = zip(*(e.limits if e.error else (e.above, e.below) for e in usable), strict=True)
    effect = usable[0] if alike else bounded(above, below, unit)
    return Combination(effect, len(usable), disagree=max(lows) > min(highs), left_out=left_out)


def _random_effects(values: np.ndarray, errors: Sequence[Error]) -> tuple[float, Error, float]:
    """The mean (REML), its error (Hartung–Knapp), and the p-value of Cochran's Q."""
    variances, df = np.array([error.se for error in errors]) ** 2 + 1e-12, len(values) - 1

    def weighed(between: float) -> tuple[np.ndarray, float, float]:
        weights = 1 / (variances + between)
        mean = weights @ values / weights.sum()
        return weights, mean, weights @ (values - mean) ** 2

    def restricted_deviance(between: float) -> float:
        weights, _, squares = weighed(between)
        return squares + math.log(weights.sum()) - np.log(weights).sum()

    reach = (0, np.ptp(values) ** 2)
    between = minimize_scalar(restricted_deviance, bounds=reach, options=dict(xatol=1e-8)).x
    weights, mean, squares = weighed(between)
    observed = Error(math.sqrt(squares / df / weights.sum()), df)
    # Runs that happen to agree closely cannot vouch for less error than each has within it.
    precisions, _, q = weighed(0)
    within = Error(precisions.sum() ** -0.5, summed_df(errors, precisions))
    return mean, max(observed, within, key=lambda error: error.margin), float(chdtrc(df, q))


@dataclass(frozen=True, eq=False)
class Repeats:
    """The curves of one isolate and compound, an experiment each, and what they say together."""

    runs: tuple[FittedSeries, ...]

    @cached_property
    def combined(self) -> dict[int, Combination]:
        """By percent: 50 and 90."""
        unit = self.runs[0].series.unit
        if len({run.fit.model.sign for run in self.runs if run.fit}) > 1:
            opposed = Effect("not determined: it rises in one experiment and falls in another")
            return dict.fromkeys((50, 90), Combination(opposed, len(self.runs), disagree=True))
        return {p: combine([run.effects[p] for run in self.runs], unit) for p in (50, 90)}

    @property
    def group(self) -> Mapping[str, Any]:
        return {k: v for k, v in self.runs[0].series.group.items() if k != "experiment"}

    @property
    def title(self) -> str:
        return group_title(self.group)

    @cached_property
    def overall(self) -> FittedSeries:
        """The one run or, for several, a result in their stead that has no fit of its own."""
        if len(self.runs) == 1:
            return self.runs[0]
        # The richest curve, as one that has too few doses for it keeps three parameters.
        run = max(self.runs, key=lambda run: (run.effects[50].fitted, run.curve.size))
        carried = [flag for one in self.runs for flag in one.flags if flag != "interval_past_range"]
        controls = dict.fromkeys(one.series.control for one in self.runs if one.series.control)
        group = {**run.series.group, "experiment": ALL}
        return FittedSeries(
            replace(run.series, group=group, control="; ".join(controls)),
            run.curve,
            {percent: each.effect for percent, each in self.combined.items()},
            basis=BETWEEN_EXPERIMENTS if self.combined[50].count > 1 else run.basis,
            flags=[*self.combined[50].flags, *dict.fromkeys(carried)],
            reason=run.reason,
        )

    @property
    def results(self) -> list[FittedSeries]:
        """Each run and then, if there are several, their combination."""
        return list(dict.fromkeys([*self.runs, self.overall]))
