"""Repeated experiments, and the choice of curve."""

import numpy as np
import pandas as pd
import pytest

from mmspore.assay.dose_response import fit_dose_response
from mmspore.errors import UserError

DOSES = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 30])


def assay(ec50, control=0.9, floor=0.0, slope=1.5, doses=DOSES, **group):
    """Three replicates of 200 spores. With a floor, `ec50` is the curve's midpoint."""
    rates = floor + (control - floor) / (1 + (doses / ec50) ** slope)
    germinated = (np.round(200 * rates)[:, None] + [-2, 0, 2]).clip(0, 200).ravel()
    columns = dict(dose=doses.repeat(3), replicate=np.tile([1, 2, 3], len(doses)), total=200)
    return pd.DataFrame(columns | dict(germinated=germinated) | group)


def fitted(*tables, **options):
    return fit_dose_response(pd.concat(tables), **options)


def test_each_experiment_is_taken_against_its_own_control():
    first = assay(1, 0.97, experiment="1", compound="A")
    second = assay(1, 0.61, experiment="2", compound="B")
    tables = [
        t.assign(compound=t["compound"].where(t["dose"] > 0, "DMSO")) for t in (first, second)
    ]
    result = fitted(*tables)
    assert list(result.curves["ec50"]) == pytest.approx([1, 1], rel=0.03)
    assert list(result.curves["control"]) == ["DMSO", "DMSO"]
    (ratio,) = result.ratios.to_dict("records")
    assert ratio["ratio_lower"] < 1 < ratio["ratio_upper"]
    assert ratio["flags"] == "different_experiments"


def test_runs_that_disagree_say_so_and_both_lie_in_the_interval():
    curves = fitted(assay(1.26, experiment="1"), assay(3.02, 0.76, experiment="2")).curves
    assert list(curves["experiment"]) == ["1", "2", "all"]
    both = curves.iloc[2]
    assert both["ec50"] == pytest.approx(np.sqrt(1.26 * 3.02), rel=0.02)
    assert both["ec50_lower"] < 1.26 and both["ec50_upper"] > 3.02
    assert (both["flags"], both["interval"]) == ("experiments_disagree", "between experiments")


def test_identical_runs_are_no_surer_than_their_own_errors_allow():
    one, _, both = fitted(assay(1, experiment="1"), assay(1, experiment="2")).curves.itertuples()
    assert both.ec50_se == pytest.approx(one.ec50_se / np.sqrt(2)) and not both.flags


@pytest.mark.parametrize(
    "other, status, flag",
    [
        (assay(500), "> 5.4", "experiments_disagree"),
        (assay(1).assign(germinated=0), "ok", "experiment_left_out"),
        (assay(5.5, slope=40), "ok", "experiments_disagree"),
        (assay(1, 0.1, 0.9), "not determined", "experiments_disagree"),
    ],
)
def test_a_run_without_a_figure_is_never_hidden(other, status, flag):
    both = fitted(assay(1, experiment="1"), other.assign(experiment="2")).curves.iloc[2]
    assert both["status"].startswith(status) and flag in both["flags"]


def test_a_ratio_pairs_curves_so_that_the_days_effect_cancels():
    tables = [
        assay(day * factor, experiment=str(day), isolate=isolate)
        for day in (0.3, 0.6, 1.2)
        for isolate, factor in (("S", 1), ("R", 4))
    ]
    ratios = fitted(*tables, reference="S").ratios
    assert list(ratios["experiment"]) == ["0.3", "0.6", "1.2", "all"]
    assert 3.5 < ratios["ratio_lower"][3] < 4 < ratios["ratio_upper"][3] < 4.5


def test_compounds_in_different_units_have_no_ratio():
    result = fitted(assay(1, compound="A", unit="ppm"), assay(1, compound="B", unit="µM"))
    assert list(result.curves["unit"]) == ["ppm", "µM"] and result.ratios.empty


def test_an_experiment_may_not_be_called_all():
    with pytest.raises(UserError, match="called 'all'"):
        fitted(assay(1, experiment="all"))


def test_a_plateau_is_found_unless_a_curve_is_forced():
    table = assay(0.1, 0.95, floor=0.3)
    row = fitted(table).curves.iloc[0]
    assert row["ec50"] == pytest.approx(0.1 * (0.65 / 0.175 - 1) ** (1 / 1.5), rel=0.02)
    assert row["curve"] == "LL.4" and "levels off" in row["curve_reason"] and not row["flags"]
    forced = fitted(table, curve="LL.3").curves.iloc[0]
    assert (forced["curve"], forced["curve_reason"]) == ("LL.3", "asked for")
    assert "poor_fit" in forced["flags"]


@pytest.mark.parametrize("curve", ["auto", "LL.3"])
def test_data_that_never_reach_half_the_control_give_no_ec50(curve):
    row = fitted(assay(0.03, floor=0.48), curve=curve).curves.iloc[0]
    assert row["status"] == "> top dose (30)" and np.isnan(row["ec50"])


def test_hormesis_is_measured_from_the_control_and_not_from_its_peak():
    lengths = (np.array([30, 50, 55, 30, 10, 2])[:, None] + [-1, 0, 1]).ravel()
    table = pd.DataFrame(dict(dose=np.repeat([0, 0.1, 0.3, 1, 3, 10], 3), response=lengths))
    row = fitted(table).curves.iloc[0]
    assert row["curve"] == "BC.4" and 2 < row["ec50"] < 3


def test_times_carry_their_unit():
    times = np.array([0, 2, 4, 6, 8, 12, 24])
    table = assay(5, 0, 0.9, 4, times, time_unit="h").rename(columns={"dose": "time"})
    result = fitted(table)
    assert result.t50["time_unit"].item() == "h"
    assert " h (95% interval" in result.time_courses[0].summary
