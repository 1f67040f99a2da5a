"""Coverage of the default EC50 interval in simulated assays. Run with -s to see the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from mmspore.assay.dose_response import fit_dose_response


def simulated_assays(count, scatter, source, seed):
    """Assays of varied design, and their true EC50s."""
    random = np.random.default_rng(seed)
    tables, truths = [], []
    for number in range(count):
        # Six doses, with or without the control among them.
        step, treated = random.choice([2, 3, 4, 5]), random.choice([5, 6])
        doses = np.repeat(np.r_[0, step ** np.arange(treated)], 3)
        replicate = np.tile(range(3), treated + 1)
        truths.append(step ** ((treated - 1) / 2 + random.uniform(-0.8, 0.8)))
        control, slope = random.uniform(0.7, 0.95), random.uniform(1, 3)
        share = 1 / (1 + (doses / truths[-1]) ** slope)
        noise = random.normal(0, scatter, len(doses))
        rates = {
            "rate": expit(logit(control * share) + noise),
            "sensitivity": control * expit(logit(share) + noise),
            "run": expit(logit(control * share) + noise[replicate]),
        }[source]
        total = random.choice([100, 200, 300])
        columns = dict(dose=doses, replicate=replicate, germinated=random.binomial(total, rates))
        tables.append(pd.DataFrame(dict(isolate=number, total=total, **columns)))
    return pd.concat(tables), np.array(truths)


def coverage(count, scatter, source="rate"):
    table, truths = simulated_assays(count, scatter, source, seed=100 + round(10 * scatter))
    curves = fit_dose_response(table).curves
    # A refusal has no limits, and so is a miss.
    covered = 100 * ((curves["ec50_lower"] <= truths) & (truths <= curves["ec50_upper"])).mean()
    print(
        f"\n{source} scatter {scatter}: {covered:.1f}% of {count} covered, "
        f"{curves['ec50'].isna().sum()} refused, "
        f"median upper/lower {(curves['ec50_upper'] / curves['ec50_lower']).median():.2f}"
    )
    return covered


def test_intervals_hold_under_heavy_scatter():
    assert coverage(150, 0.5) >= 90


@pytest.mark.slow
@pytest.mark.parametrize(
    "scatter, source", [(0, "rate"), (0.2, "rate"), (0.5, "rate"), (0.5, "sensitivity")]
)
def test_coverage_is_92_to_98_percent(scatter, source):
    assert 92 <= coverage(1000, scatter, source) <= 98


@pytest.mark.slow
def test_coverage_mostly_holds_when_whole_replicates_are_shifted():
    assert coverage(1000, 0.5, "run") >= 90
