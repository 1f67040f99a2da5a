import numpy as np
import pytest

from mmspore.assay.event_times import fit_time_course
from mmspore.assay.histories import Histories, first_germinated

TIMES = np.arange(0, 13.0)


@pytest.mark.parametrize(
    ("calls", "first"),
    [
        ("000111", 3),
        ("000000", 6),
        ("010000", 6),
        ("010001111", 5),
        ("001101111", 2),
        ("00--1-", 4),
        ("0111000000000000", 1),
    ],
)
def test_a_germinated_spore_stays_so(calls, first):
    row = [np.nan if call == "-" else int(call) for call in calls]
    assert first_germinated(np.array([row], float)).tolist() == [first]


def test_a_persons_call_prevails():
    calls, sure = np.array([[0, 1, 1, 1, 0, 1], [0, 0, 1, 0, 0, 0]], float), np.zeros((2, 6), bool)
    sure[0, 4] = sure[1, 2] = True
    assert first_germinated(calls, sure).tolist() == [5, 2]


def series(rng, t50=4.0, share=0.8, count=100, lost=0.2):
    onsets = np.where(rng.random(count) < share, t50 * np.exp(rng.logistic(0, 0.2, count)), np.inf)
    last = np.where(rng.random(count) < lost, rng.integers(len(TIMES), size=count), len(TIMES))
    seen, first = np.arange(len(TIMES)) <= last[:, None], np.searchsorted(TIMES, onsets)
    first[first > last] = len(TIMES)
    everywhere, nothing = np.ones(len(TIMES), bool), np.full(seen.shape, np.nan)
    return Histories(TIMES, seen, ~seen, everywhere, first, nothing, nothing, np.ones(count, bool))


@pytest.mark.parametrize("replicates", [1, 3])
def test_t50_is_unbiased_by_lost_spores_and_its_interval_covers(replicates):
    rng, effects = np.random.default_rng(0), []
    for _ in range(40):
        t50s = 4 * rng.lognormal(0, 0.15 * (replicates > 1), replicates)
        effects.append(fit_time_course([[series(rng, t50)] for t50 in t50s], {}, "h").effects[50])
    assert np.mean([effect.value for effect in effects]) == pytest.approx(4, rel=0.04)
    assert np.mean([effect.limits[0] < 4 < effect.limits[1] for effect in effects]) >= 0.85


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (dict(share=0), "not fitted: no germination"),
        (dict(t50=0.01), "< 1 h"),
        (dict(t50=18, count=200), "not determined: still rising at 12 h"),
    ],
)
def test_no_t50_is_given_where_the_times_do_not_show_one(options, status):
    fitted = fit_time_course([[series(np.random.default_rng(0), **options)]], {}, "h")
    assert fitted.effects[50].status == status
