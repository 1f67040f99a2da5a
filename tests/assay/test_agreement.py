import math

import pandas as pd
import pytest

from mmspore.assay.agreement import compare_with_manual, sample_for_scoring
from mmspore.errors import UserError


def scored(spores, germinated, **columns):
    names = [f"{number}.png" for number in range(len(spores))]
    return pd.DataFrame(dict(image=names, spores=spores, germinated=germinated, **columns))


def test_the_fusarium_papers_control_row():
    machine, manual = scored([10000], [9151], degree=70.65), scored([10000], [8937], degree=64.07)
    row = compare_with_manual(machine, manual).treatments.iloc[0]
    columns = [f"{m}_{part}" for m in ("rate", "degree") for part in ("average", "relative_error")]
    assert list(row[columns]) == pytest.approx([90.44, 2.39, 67.36, 10.27], abs=0.006)


def test_rates_are_pooled_and_the_rmse_runs_over_images():
    machine = scored([100, 300, 0, 50], [53, 18, 0, 9], dose=[1, 1, 1, 2], degree=5.0)
    agreement = compare_with_manual(machine, scored([100, 300, 0], [50, 30, 0]), ["dose"])
    (row,) = agreement.treatments.to_dict("records")
    assert (row["rate_manual"], row["rate_machine"]) == pytest.approx((20, 17.75))
    assert row["rate_rmse"] == pytest.approx(math.sqrt((3**2 + 4**2) / 2))
    summary = agreement.summary.set_index("measure")
    assert list(summary.index) == ["count", "rate"]
    reach = 1.96 * 7 / math.sqrt(2)
    limits = summary.loc["rate", ["images", "bias", "limit_lower", "limit_upper"]]
    assert list(limits) == pytest.approx([2, -0.5, -0.5 - reach, -0.5 + reach], abs=1e-3)


def test_no_image_in_common_is_refused():
    with pytest.raises(UserError, match="None of the images"):
        compare_with_manual(scored([5], [1]), scored([5], [1]).assign(image="other.png"))


def test_the_sample_is_seeded_and_spread_over_the_doses():
    doses = [0] * 60 + [1, 2, 4] * 8
    images = scored(doses, 0, dose=doses, compound=["A", "B"] * 42)
    names = sample_for_scoring(images, ["compound", "dose"], size=8)
    chosen = images[images["image"].isin(names)]
    assert chosen.groupby(["dose", "compound"]).size().tolist() == [1] * 8
    assert names == sample_for_scoring(images[::-1], ["compound", "dose"], size=8)
    assert names != sample_for_scoring(images, ["compound", "dose"], size=8, seed=1)
