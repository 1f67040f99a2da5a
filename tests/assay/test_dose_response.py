import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.assay.dose_response import fit_dose_response
from mmspore.errors import UserError

DOSES = np.array([0, 0.1, 0.3, 1, 3, 10, 30])


def falling(ec50, control=80, slope=1.5):
    return control / (1 + (DOSES / ec50) ** slope)


def counts(rates, doses=DOSES, total=1000, offsets=(0, 0, 0), axis="dose", **group):
    """Counts at these percentages. Offsets alternate in sign from dose to dose."""
    rows = []
    for step, (dose, rate) in enumerate(zip(doses, rates, strict=True)):
        for replicate, offset in enumerate(offsets):
            share = rate / 100 * (1 + (-1) ** step * offset * (1 - rate / 100))
            rows.append({axis: dose, "replicate": replicate, "germinated": round(share * total)})
    return pd.DataFrame(rows).assign(total=total, **group)


def curve_of(table, *arguments, **options):
    (row,) = fit_dose_response(table, *arguments, **options).curves.to_dict("records")
    return row


def width(row):
    return np.log(row["ec50_upper"] / row["ec50_lower"])


def test_ec50_halves_the_fitted_control():
    row = curve_of(counts(falling(2), total=10**5))
    figures = [row[name] for name in ("ec50", "ec90", "slope", "upper_limit")]
    assert figures == pytest.approx([2, 2 * 9 ** (1 / 1.5), 1.5, 80], rel=0.005)
    assert row["ec50_lower"] * row["ec50_upper"] == pytest.approx(row["ec50"] ** 2)
    assert (row["curve"], row["status"], row["interval"]) == ("LL.3", "ok", "between replicates")


@pytest.mark.parametrize("curve", ["LL.4", "W1.3", "W2.4", "weibull", "probit"])
def test_every_curve_is_at_half_its_control_at_the_ec50(curve):
    (fitted,) = fit_dose_response(counts(15 + falling(2, 70)), curve).fits
    control, halved = fitted.fit.values([0, fitted.effects[50].value])
    assert halved == pytest.approx(control / 2)


def test_a_floor_above_a_tenth_of_the_control_leaves_ec90_a_bound():
    row = curve_of(counts(15 + falling(2, 70)), "LL.4")
    assert row["ec50"] == pytest.approx(2 * (70 / 27.5 - 1) ** (1 / 1.5), rel=0.01)
    assert np.isnan(row["ec90"]) and row["ec90_status"] == "> top dose (30)"


@pytest.mark.parametrize("curve", ["LL.3", "LL.4", "W1.3", "probit"])
@pytest.mark.parametrize(
    "doses, rates, status",
    [
        (DOSES, [95, 95, 94, 92, 90, 88, 85], "> top dose (30 ppm)"),
        (DOSES, [90, 91, 92, 94, 96, 97, 98], "> top dose (30 ppm)"),
        (DOSES, [100] * 7, "> top dose (30 ppm)"),
        # The manual rates of the Fusarium paper's three fungicides.
        ([0, 5, 6, 7], [89.37, 58.33, 58.32, 58.47], "> top dose (7 ppm)"),
        ([0, 5, 6, 7], [89.37, 72.55, 78.86, 77.05], "> top dose (7 ppm)"),
        ([0, 5, 6, 7], [89.37, 68.20, 70.11, 71.24], "> top dose (7 ppm)"),
        (DOSES, [90, 20, 8, 2, 1, 0, 0], "< lowest dose (0.1 ppm)"),
        (DOSES, [90, 0, 0, 0, 0, 0, 0], "< lowest dose (0.1 ppm)"),
        (DOSES, [90, 89, 91, 90, 0, 0, 0], "between 1 and 3 ppm"),
        (DOSES, [100, 100, 100, 100, 20, 0, 0], "between 1 and 3 ppm"),
    ],
)
def test_an_effect_that_the_doses_do_not_fix_is_a_bound(curve, doses, rates, status):
    row = curve_of(counts(rates, doses, total=200, unit="ppm"), curve)
    assert row["status"] == status
    assert np.isnan([row[name] for name in ("ec50", "ec50_se", "ec50_lower", "ec50_upper")]).all()


def test_a_shared_control_is_the_limit_of_each_compounds_curve():
    table = pd.concat(
        [
            counts([80], [0], compound="CK"),
            counts(falling(0.2)[1:], DOSES[1:], compound="A"),
            counts(falling(3)[1:], DOSES[1:], compound="B"),
        ]
    )
    result = fit_dose_response(table)
    assert list(result.curves["compound"]) == ["A", "B"]
    assert list(result.curves["ec50"]) == pytest.approx([0.2, 3], rel=0.01)
    assert [(fitted.series.x == 0).sum() for fitted in result.fits] == [3, 3]
    # An error in the control moves both EC50s the same way, and partly cancels in their ratio.
    (ratio,) = result.ratios.to_dict("records")
    unshared = np.hypot(*map(width, result.curves.to_dict("records")))
    assert 0.7 < np.log(ratio["ratio_upper"] / ratio["ratio_lower"]) / unshared < 0.97


def test_ratios_between_isolates_have_intervals_or_are_bounds():
    ec50s = dict(S=0.5, M=4, R=500)
    table = pd.concat([counts(falling(ec50), isolate=name) for name, ec50 in ec50s.items()])
    result = fit_dose_response(table)
    first, second, _ = result.ratios.to_dict("records")
    assert (first["numerator"], first["denominator"]) == ("M", "S")
    assert first["ratio"] == pytest.approx(8, rel=0.01)
    both = np.hypot(*map(width, result.curves.to_dict("records")[:2]))
    assert np.log(first["ratio_upper"] / first["ratio_lower"]) == pytest.approx(both)
    assert np.isnan(second["ratio"]) and second["status"].startswith("> 60")
    assert list(fit_dose_response(table, reference="m").ratios["denominator"]) == ["M", "M"]
    with pytest.raises(UserError, match="reference 'X'"):
        fit_dose_response(table, reference="X")


def test_many_isolates_are_each_compared_with_the_first():
    table = pd.concat([counts(falling(1), isolate=f"i{number}") for number in range(11)])
    assert list(fit_dose_response(table).ratios["denominator"]) == ["i0"] * 10


def test_a_curve_that_cannot_be_fitted_says_why_and_spares_the_others():
    table = pd.concat(
        [
            counts(falling(2), isolate="good"),
            counts([0] * 7, isolate="dead"),
            counts([90, 40], [0, 1], isolate="short"),
            counts([50] * 6, DOSES[1:], isolate="level"),
            counts(falling(2), total=0, isolate="empty"),
        ]
    )
    assert list(fit_dose_response(table).curves["status"]) == [
        "ok",
        "not fitted: no germination",
        "not fitted: LL.3 needs 3 doses, and there are 2",
        "not fitted: no control, and no change with dose",
        "not fitted: nothing was measured",
    ]


def test_scatter_between_replicates_widens_the_interval_but_keeps_the_estimate():
    table = counts(falling(2), offsets=(-0.3, 0, 0.3))
    even, scattered = curve_of(counts(falling(2))), curve_of(table)
    raw = curve_of(table, overdispersion=False)
    assert width(scattered) > 2.5 * width(even) and scattered["dispersion"] > 5
    assert width(raw) == pytest.approx(width(even), rel=0.02)
    assert raw["ec50"] == scattered["ec50"]


def test_replicates_that_differ_as_wholes_count_as_three_observations():
    runs = [counts(falling(ec50), offsets=[0]).assign(replicate=ec50) for ec50 in (1.5, 2, 2.67)]
    row = curve_of(pd.concat(runs))
    assert "replicates_shifted" in row["flags"]
    assert width(row) == pytest.approx(2 * 4.303 * np.log(2 / 1.5) / np.sqrt(3), rel=0.05)


def test_one_replicate_is_labelled_as_counting_error_only():
    table = counts(falling(2), offsets=[0])
    for rows in (table, table.drop(columns="replicate")):
        assert curve_of(rows)["interval"] == "counting error only"
    slight, clear = (counts(falling(2), offsets=[offset]) for offset in (0.085, 0.3))
    assert curve_of(slight)["dispersion"] > 1
    assert width(curve_of(slight)) == width(curve_of(slight, overdispersion=False))
    assert width(curve_of(clear)) > 2 * width(curve_of(clear, overdispersion=False))
    assert "widened_for_misfit" in curve_of(clear)["flags"]


def test_a_grouping_column_may_not_hide_a_result():
    with pytest.raises(UserError, match="column 'curve' of their own"):
        fit_dose_response(counts(falling(2), curve="a"), by=["curve"])


@pytest.mark.parametrize(
    "table, curve, flag",
    [
        (counts(falling(2, control=40)), "LL.3", "weak_control"),
        (counts(falling(2), total=50), "LL.3", "few_spores"),
        (counts(falling(2)[1:], DOSES[1:]), "LL.3", "no_control"),
        (counts(falling(2)), "LL.2", "control_off_curve"),
    ],
)
def test_flags(table, curve, flag):
    assert flag in curve_of(table, curve)["flags"].split(";")
    assert not curve_of(counts(falling(2)))["flags"]


def test_a_rising_count_is_measured_from_its_control():
    row = curve_of(counts(100 - falling(2, control=90)))
    assert (row["ec50"], row["lower_limit"]) == pytest.approx((2, 10), rel=0.01)
    assert row["direction"] == "rising"


@pytest.mark.parametrize("values, curve", [(falling(2), "LL.3"), (90 - falling(2), "LL.4")])
def test_measurements_are_fitted_by_least_squares(values, curve):
    lengths = np.r_[values - 1, values + 1, [np.nan] * 7]
    row = curve_of(pd.DataFrame(dict(dose=np.tile(DOSES, 3), degree=lengths)), response="degree")
    assert (row["response"], row["curve"]) == ("degree", curve)
    assert row["ec50_lower"] < row["ec50"] == pytest.approx(2, rel=1e-3)


def test_time_courses_give_t50():
    times = np.array([0, 2, 4, 6, 8, 12, 24])
    table = pd.concat(
        counts(final * times**4 / (times**4 + t50**4), times, axis="time", dose=dose)
        for dose, final, t50 in [(0, 90, 5), (1, 60, 9), (10, 90, 40), (20, 90, 25)]
    )
    result = fit_dose_response(table)
    assert list(result.t50["t50"][:2]) == pytest.approx([5, 9], rel=0.01)
    assert list(result.t50["final_rate"][:2]) == pytest.approx([90, 60], rel=0.01)
    assert result.t50["status"][2] == "> 12: still rising at the last time"
    assert result.t50["status"][3] == "> last time (24)"
    assert list(result.curves["time"]) == list(times)


@given(st.floats(-6, 6), st.randoms())
def test_neither_the_doses_unit_nor_the_rows_order_matters(exponent, random):
    table = counts(falling(2), offsets=(-0.2, 0, 0.2))
    other = table.assign(dose=table["dose"] * 10**exponent).iloc[random.sample(range(21), 21)]
    expected, row = curve_of(table), curve_of(other)
    for name in ("ec50", "ec50_lower", "ec90_upper"):
        assert row[name] / 10**exponent == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.sampled_from([0, 0, 1, 30, 50, 99, 100]), min_size=7, max_size=7),
    st.sampled_from(["LL.2", "LL.3", "LL.4", "W1.4", "W2.3", "LN.3"]),
    st.sampled_from([None, "germinated"]),
)
def test_any_rates_give_a_figure_among_the_doses_or_a_reason(rates, curve, response):
    row = curve_of(counts(rates, total=100), curve, response=response)
    if row["status"] == "ok":
        assert row["ec50_lower"] <= row["ec50"] <= row["ec50_upper"]
        assert 0.1 <= round(row["ec50"], 9) <= 30
    else:
        assert np.isnan(row["ec50"])
