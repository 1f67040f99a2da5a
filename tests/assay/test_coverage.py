"""Combined EC50s and ratios in simulated studies. Run with -s to see the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from mmspore.assay.dose_response import fit_dose_response


def simulated_studies(count, seed):
    """Two compounds that share a control, in two or three experiments. Also the truths.

    A day changes the control, shifts both log EC50s alike (SD 0.25), and each further (SD 0.15).
    """
    random = np.random.default_rng(seed)
    tables, truths = [], []
    for study in range(count):
        plateau, days, experiments = study % 2, study // 2 % 2, 2 + study // 4 % 2
        step, total = random.choice([2, 3, 4]), random.choice([100, 200, 300])
        doses = np.repeat(step ** np.arange(7.0), 3)
        ec50s, slopes = step ** random.uniform(2, 3.5, 2), random.uniform(1, 3, 2)
        floors = plateau * random.uniform(0.1, 0.3, 2)
        control, scatter = random.uniform(0.7, 0.95), random.choice([0, 0.2])
        truths.append((plateau, days, *ec50s))
        for experiment in range(experiments):
            top = expit(logit(control) + days * random.normal(0, 0.5))
            today = ec50s * np.exp(days * (random.normal(0, 0.25) + random.normal(0, 0.15, 2)))
            shares = [
                floor + (1 - floor) / (1 + (doses / ec50) ** slope / (1 - 2 * floor))
                for ec50, slope, floor in zip(today, slopes, floors, strict=True)
            ]
            rates = top * np.r_[np.ones(3), *shares]
            rates = expit(logit(rates) + random.normal(0, scatter, len(rates)))
            columns = dict(
                compound=np.repeat(["CK", "A", "B"], [3, len(doses), len(doses)]),
                dose=np.r_[np.zeros(3), doses, doses],
                replicate=np.arange(len(rates)) % 3,
                germinated=random.binomial(total, rates),
            )
            tables.append(
                pd.DataFrame(columns | dict(experiment=experiment, study=study, total=total))
            )
    return pd.concat(tables), pd.DataFrame(truths, columns=["plateau", "days", "A", "B"])


def outcomes(count, seed):
    """By study: whether A's EC50 and the ratio were covered, and A's curve was swapped."""
    table, truths = simulated_studies(count, seed)
    result = fit_dose_response(table, by=["study"])
    curves = result.curves.query("experiment == 'all' and compound == 'A'").set_index("study")
    ratios = result.ratios.query("experiment == 'all'").set_index("study")
    # A bound has no limits, and so is a miss.
    found = truths[["plateau", "days"]].assign(
        ec50=100 * truths["A"].between(curves["ec50_lower"], curves["ec50_upper"]),
        ratio=100
        * (truths["B"] / truths["A"]).between(ratios["ratio_lower"], ratios["ratio_upper"]),
        swapped=100 * (curves["curve"] != "LL.3"),
    )
    widths = (curves["ec50_upper"] / curves["ec50_lower"]).groupby(
        [truths["days"], curves["experiments"]]
    )
    print("", found.groupby(["plateau", "days"]).mean(), found.mean(), widths.median(), sep="\n")
    return found


def test_a_few_studies_are_covered():
    found = outcomes(32, seed=0)
    assert found["ec50"].mean() >= 85 and found["ratio"].mean() >= 85


@pytest.fixture(scope="module")
def thousand():
    return outcomes(1000, seed=17)


@pytest.mark.slow
@pytest.mark.parametrize("figure", ["ec50", "ratio"])
def test_coverage_is_92_to_98_percent(thousand, figure):
    assert 92 <= thousand[figure].mean() <= 98
    assert thousand.groupby(["plateau", "days"])[figure].mean().min() >= 92


@pytest.mark.slow
def test_a_true_three_parameter_curve_is_seldom_swapped(thousand):
    swapped = thousand.groupby("plateau")["swapped"].mean()
    assert swapped[0] < 10 and swapped[1] > 90


@pytest.mark.slow
@pytest.mark.xfail(strict=True, reason="never narrower than the runs' own errors, which costs 99%")
def test_coverage_is_at_most_98_percent_where_days_do_not_differ(thousand):
    assert thousand.query("days == 0")[["ec50", "ratio"]].mean().max() <= 98
