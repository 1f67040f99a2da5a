"""Figures that r/figures.R got from drc, metafor and multcomp, on simulated data."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmspore.assay.dose_response import fit_dose_response
from mmspore.assay.effects import OK, Effect
from mmspore.assay.experiments import combine
from mmspore.assay.grouping import Grouping
from mmspore.assay.scatter import Error
from mmspore.assay.treatments import treatment_table

FOLDER = Path(__file__).with_name("r")


def data(case):
    rows = pd.read_csv(FOLDER / "cases.csv").query("case == @case")
    return rows.dropna(axis="columns").reset_index(drop=True)


def from_r(case, prefix=""):
    rows = pd.read_csv(FOLDER / "figures.csv").query("case == @case").set_index("name")["value"]
    rows = rows[rows.index.str.startswith(prefix)]
    assert len(rows)
    return dict(rows if prefix == "letters" else rows.astype(float))


@pytest.mark.parametrize(
    "case, curve", [("plateau", "LL.4"), ("hormesis", "BC.4"), ("lengths", "BC.5")]
)
def test_the_chosen_curve_is_fitted_as_by_drc(case, curve):
    row = fit_dose_response(data(case), overdispersion=False).curves.iloc[0]
    assert row["curve"] == curve
    assert dict(row[["slope", "ec50", "ec50_se"]]) == pytest.approx(from_r(case), rel=0.005)


@pytest.mark.parametrize("count", [2, 3])
def test_experiments_are_combined_as_by_drc_and_metafor(count):
    rows = data("runs").query("experiment <= @count")
    row = fit_dose_response(rows, "LL.3", overdispersion=False).curves.iloc[-1]
    expected = from_r(f"runs{count}")
    assert math.log(row["disagreement_p"]) == pytest.approx(
        math.log(expected.pop("disagreement_p")), rel=0.005
    )
    assert dict(row[list(expected)]) == pytest.approx(expected, rel=0.001)


@pytest.mark.parametrize(
    "case, logs, errors",
    [("uneven", [0.1, 0.5, 0.3, 1.1], [0.05, 0.2, 0.1, 0.4]), ("close", [0.3, 0.301], [0.05, 0.1])],
)
def test_logs_are_combined_as_by_metafor(case, logs, errors):
    pairs = zip(np.exp(logs), errors, strict=True)
    effect = combine([Effect(OK, x, x, Error(se, math.inf)) for x, se in pairs]).effect
    found = np.log([effect.value, *effect.limits])
    assert found == pytest.approx(list(from_r(case).values()), abs=1e-4)


@pytest.mark.parametrize("case, response", [("rates", None), ("tubes", "response")])
def test_letters_and_p_values_are_those_of_multcomp(case, response):
    table = treatment_table(Grouping(data(case), ["dose"], []), response)
    measure = response or "rate"
    assert list(table[f"{measure}_letters"]) == list(from_r(case, "letters").values())
    expected = list(from_r(case, "p").values())
    assert list(table[f"{measure}_p_vs_control"][1:]) == pytest.approx(expected, rel=0.01, abs=2e-5)
