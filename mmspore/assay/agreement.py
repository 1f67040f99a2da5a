"""Agreement between the machine's scoring of images and a person's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmspore.errors import UserError

from .intervals import quantile

_SCORERS = ("manual", "machine")
# A check fails at this bias in the rate, in points (twice it, if chance could explain it), or RMSE;
_RATE_BIAS, _RATE_ERROR = 5, 15
# or if the count or degree is off by this share, and by this many spores or points.
_RELATIVE_ERROR, _LEAST_ERROR = 0.25, 3


@dataclass(frozen=True, eq=False)
class Agreement:
    """Tables for the measures `count`, `rate` and `degree`, as far as both sides have them.

    Differences are machine minus manual: spores for the count, points for the percentages.
    """

    # A row per image: MEASURE_manual and MEASURE_machine.
    images: pd.DataFrame
    # A row per group: those two pooled over spores, their average, the relative error in percent,
    # and the RMSE over images.
    treatments: pd.DataFrame
    # A row per measure: the bias with its 95% interval, the limits of agreement, and the RMSE.
    summary: pd.DataFrame

    @property
    def faults(self) -> list[str]:
        """Why the check failed, if it did."""
        faults, summary = [], self.summary.set_index("measure")
        if "rate" in summary.index:
            rate = summary.loc["rate"]
            certain = rate["bias_lower"] * rate["bias_upper"] > 0
            if abs(rate["bias"]) >= (_RATE_BIAS if certain else 2 * _RATE_BIAS):
                side = "high" if rate["bias"] > 0 else "low"
                faults.append(f"rates are {abs(rate['bias']):.1f} points too {side}")
            elif rate["rmse"] >= _RATE_ERROR:
                faults.append(f"an image's rate is typically {rate['rmse']:.0f} points off")
        for measure in summary.index.intersection(["degree", "count"]):
            pooled = _pooled(self.images, measure)
            manual, machine = pooled["manual"], pooled["machine"]
            if abs(machine - manual) > max(_RELATIVE_ERROR * manual, _LEAST_ERROR):
                figure = "spores counted" if measure == "count" else "germination degree"
                faults.insert(0, f"{figure}: {machine:.0f}, against {manual:.0f} by hand")
        return faults


def compare_with_manual(
    machine: pd.DataFrame, manual: pd.DataFrame, groups: Sequence[str] = ()
) -> Agreement:
    """Compare the images that are in both frames.

    Each has a row per image: `image, spores`, and perhaps `germinated` and `degree`. `machine`
    also holds the columns `groups`.
    """
    groups = list(groups)
    images = machine[["image", *groups]]
    for scorer, counts in zip(_SCORERS, (manual, machine), strict=True):
        values = counts.reindex(columns=["spores", "germinated", "degree"]).astype(float)
        rate = 100 * values["germinated"] / values["spores"]
        measures = dict(count=values["spores"], rate=rate, degree=values["degree"])
        scored = pd.DataFrame(measures).add_suffix(f"_{scorer}").assign(image=counts["image"])
        images = images.merge(scored.dropna(subset=f"count_{scorer}"), on="image")
    if images.empty:
        raise UserError("None of the images that were scored by hand was measured in this run.")
    compared = [name for name in measures if _differences(images, name).size]
    images = images[["image", *groups, *(f"{m}_{s}" for m in compared for s in _SCORERS)]]

    rows = []
    for values, part in (
        images.groupby(groups, sort=False, dropna=False) if groups else [((), images)]
    ):
        row = dict(zip(groups, values, strict=True), images=len(part))
        for measure in compared:
            row |= {f"{measure}_{name}": value for name, value in _pooled(part, measure).items()}
        rows.append(row)
    summary = [dict(measure=name) | _bland_altman(_differences(images, name)) for name in compared]
    return Agreement(images, pd.DataFrame(rows), pd.DataFrame(summary))


def sample_for_scoring(
    images: pd.DataFrame, groups: Sequence[str] = (), size: int = 12, seed: int = 0
) -> list[str]:
    """Names of random images, spread evenly over the doses and then over the other groups."""
    shuffled = images.sort_values("image").sample(frac=1, random_state=seed)
    levels = [list(groups)] if groups else []
    levels += [["dose"]] if "dose" in groups else []
    for keys in levels:
        turn = shuffled.groupby(keys, dropna=False).cumcount()
        shuffled = shuffled.iloc[np.argsort(turn.to_numpy(), kind="stable")]
    # In name order, which tells the scorer nothing that the names do not.
    return sorted(shuffled["image"].head(size))


def _differences(images: pd.DataFrame, measure: str) -> np.ndarray:
    return (images[f"{measure}_machine"] - images[f"{measure}_manual"]).dropna().to_numpy()


def _rmse(differences: np.ndarray) -> float:
    return math.sqrt(np.mean(differences**2)) if differences.size else math.nan


def _pooled(images: pd.DataFrame, measure: str) -> dict[str, float]:
    if measure == "degree":  # a person may have measured tubes in only some of the images
        images = images.dropna(subset=["degree_manual", "degree_machine"])
    pooled = []
    for scorer in _SCORERS:
        values, counts = images[f"{measure}_{scorer}"], images[f"count_{scorer}"]
        spores = counts[values.notna()].sum()
        mean = (values * counts).sum() / spores if spores else math.nan
        pooled.append(spores if measure == "count" else mean)
    manual, machine = pooled
    return dict(
        manual=manual,
        machine=machine,
        average=(manual + machine) / 2,
        relative_error=100 * abs(machine - manual) / manual if manual else math.nan,
        rmse=_rmse(_differences(images, measure)),
    )


def _bland_altman(differences: np.ndarray) -> dict[str, float]:
    count, bias = len(differences), differences.mean()
    spread = differences.std(ddof=1) if count > 1 else math.nan
    margin = quantile(count - 1) * spread / math.sqrt(count)
    return dict(
        images=count,
        bias=bias,
        bias_lower=bias - margin,
        bias_upper=bias + margin,
        limit_lower=bias - quantile() * spread,
        limit_upper=bias + quantile() * spread,
        rmse=_rmse(differences),
    )
