import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from mmspore.assay.intervals import (
    BETWEEN_REPLICATES,
    COUNTING_ERROR,
    inhibition_interval,
    mean_interval,
    rate_interval,
)


def test_one_replicate_gives_wilsons_interval_labelled_as_counting_error():
    interval = rate_interval([81], [263])
    assert interval[:3] == pytest.approx((30.80, 25.53, 36.62), abs=0.01)
    assert interval.basis == COUNTING_ERROR


def test_scattered_replicates_widen_the_interval():
    even, scattered = (rate_interval(g, [200] * 3) for g in ([100] * 3, [70, 100, 130]))
    assert even[:3] == rate_interval([300], [600])[:3]
    assert scattered.upper - scattered.lower > 5 * (even.upper - even.lower)
    assert scattered.basis == BETWEEN_REPLICATES


@pytest.mark.parametrize("scatter", [0, 0.5])
def test_rate_and_inhibition_intervals_cover_the_truth(scatter):
    random = np.random.default_rng(0)
    counts = random.binomial(200, expit(random.normal(0, scatter, (600, 2, 3))))
    rates = [[rate_interval(g, [200] * 3) for g in pair] for pair in counts]
    assert np.mean([a.lower <= 50 <= a.upper for a, _ in rates]) >= 0.92
    inhibitions = [inhibition_interval(*pair) for pair in rates]
    assert np.mean([not (i.lower > 0 or i.upper < 0) for i in inhibitions]) >= 0.92


def test_the_replicate_is_the_unit_of_a_means_error():
    interval = mean_interval([[9] * 50, [10] * 50, [11] * 50 + [math.nan]])
    margin = 4.3027 / math.sqrt(3)
    assert interval[:3] == pytest.approx((10, 10 - margin, 10 + margin), abs=1e-3)
    assert mean_interval([[9, 10, 11]])[:3] == pytest.approx(interval[:3])
    assert mean_interval([[9, 10, 11], []]).basis == COUNTING_ERROR


def test_what_was_not_measured_is_blank():
    none = rate_interval([0], [0])
    for interval in (none, mean_interval([[]]), inhibition_interval(none, rate_interval(5, 9))):
        assert np.isnan(interval[:3]).all()
    assert math.isnan(inhibition_interval(rate_interval(5, 9), rate_interval(0, 9)).estimate)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=4), st.integers(1, 50))
def test_limits_enclose_the_estimate(germinated, control):
    rate = rate_interval(germinated, [50] * len(germinated))
    assert 0 <= rate.lower <= rate.estimate <= rate.upper <= 100
    inhibition = inhibition_interval(rate, rate_interval(control, 50))
    assert inhibition.estimate == pytest.approx(100 * (1 - rate.estimate / (2 * control)))
    assert inhibition.lower < inhibition.estimate <= inhibition.upper <= 100


def test_readings_less_their_blank_may_be_negative():
    treated = mean_interval([-5, -3, -4])
    assert treated.lower < treated.estimate == -4 < treated.upper
    assert inhibition_interval(treated, mean_interval([39, 40, 41])).estimate == pytest.approx(110)
