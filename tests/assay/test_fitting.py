import math

import numpy as np
import pandas as pd
import pytest

from mmspore.assay.curves import SHAPES, find_curve
from mmspore.assay.fitting import fit_curve, fit_event_times
from mmspore.assay.intervals import quantile
from mmspore.errors import UserError

DOSES = np.array([0, 0.1, 0.3, 1, 3, 10, 30])


def published_fits(data, model):
    """The fit for each group, as drc was asked to make it."""
    if model.endswith("event"):
        return {None: fit_event_times(data["start"], data["end"], data["count"])}
    if "shared" in model:
        fit = fit_curve(data["dose"], data["response"], curve="LL.4", groups=data["group"])
        return dict.fromkeys([None, *data["group"]], fit)
    parts = data.groupby(data["group"].astype(str)) if "group" in data else [(None, data)]
    return {
        name: fit_curve(p["dose"], p.get("responded", p.get("response")), p.get("total"), model)
        for name, p in parts
    }


def figure(fit, quantity, group):
    if quantity in ("b", "c", "d", "e"):
        return fit.parameter(quantity, group)
    if not quantity.startswith("ED"):
        return getattr(fit, quantity), math.nan
    dose, se = fit.effective_dose(float(quantity[2:4]))
    reach = quantile(fit.df if fit.model.total is None else math.inf) * se
    reach *= {"lower": -1, "upper": 1}.get(quantity[-5:], 0)
    return dose * math.exp(reach / dose) if "log" in quantity else dose + reach, se


def test_every_published_figure_is_matched(real_data):
    folder = real_data / "dose-response"
    expected = pd.read_csv(folder / "expected.csv")
    assert len(expected) == 69
    for (dataset, model), rows in expected.groupby(["dataset", "model"]):
        fits = published_fits(pd.read_csv(folder / f"{dataset}.csv"), model)
        for row in rows.itertuples():
            quantity, _, group = row.quantity.partition(":")
            shared_by = group if group and "shared" in model else None
            value, se = figure(fits[group or None], quantity, shared_by)
            assert value == pytest.approx(row.value, rel=0.005), row
            if not math.isnan(row.se):
                assert se == pytest.approx(row.se, rel=0.01), row


def test_probit_agrees_with_statsmodels():
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    germinated = np.array([95, 83, 52, 31, 9, 1])
    design = np.c_[np.ones(6), np.log(DOSES[1:])]
    family = families.Binomial(families.links.Probit())
    peer = GLM(np.c_[germinated, 100 - germinated], design, family).fit(method="newton")
    fit = fit_curve(DOSES[1:], germinated, [100] * 6, "probit.2")
    assert fit.parameter("b") == pytest.approx((-peer.params[1], peer.bse[1]), rel=1e-4)
    assert fit.parameter("e")[0] == pytest.approx(np.exp(-peer.params[0] / peer.params[1]), 1e-4)
    assert fit.loglik == pytest.approx(peer.llf)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("height", [1e-4, 1, 1e6])
def test_exact_values_give_their_parameters_back(shape, sign, height):
    curve = find_curve(f"{shape}.4")
    truth = np.array([np.log(1.3), np.log(2), 0.1 * height, 0.9 * height, 0])
    fit = fit_curve(DOSES, curve.values(DOSES, truth, sign), curve=curve)
    assert fit.model.sign == sign
    assert fit.parameters == pytest.approx(truth, rel=1e-3)
    halfway = fit.values(fit.effective_dose(50)[0])
    assert halfway == pytest.approx(0.5 * height, rel=1e-3)


def test_an_unknown_curve_is_refused():
    with pytest.raises(UserError, match=r"no curve 'LL\.5'"):
        find_curve("LL.5")
