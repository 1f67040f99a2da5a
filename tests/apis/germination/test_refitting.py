import pandas as pd
import pytest

from mmspore.apis.dose_response import dose_response


def test_replicates_csv_gives_the_same_curves_through_dose_response(lab):
    assert lab.measure("--samples", lab.add_assay("=A1"), "--tables-only") == 0
    curves = pd.read_csv(lab.out / "curves.csv").set_index("response")
    for response in (None, "degree"):
        again = dose_response(lab.out / "replicates.csv", response=response).curves.iloc[0]
        assert (again["compound"], again["unit"]) == ("=A1", "ppm")
        figures = ["ec50", "ec50_lower", "ec50_upper"]
        expected = curves.loc[response or "rate", figures]
        assert list(again[figures]) == pytest.approx(list(expected), rel=1e-4)
