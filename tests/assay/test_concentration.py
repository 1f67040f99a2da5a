import numpy as np
import pandas as pd
import pytest

from mmspore.assay.concentration import Chamber, Placement, density_interval
from mmspore.assay.grouping import Grouping
from mmspore.assay.spores import measure_spores
from mmspore.errors import UserError
from mmspore.records import Field, ImageRef, Objects

SHEET = pd.DataFrame({"image": ["a", "b"]})


def test_one_count_has_poissons_exact_limits():
    # R: poisson.test(10, 2)
    assert density_interval(np.array([10.0]), np.array([2.0]))[:3] == pytest.approx(
        (5, 2.397694, 9.195178)
    )
    assert density_interval(np.zeros(2), np.ones(2))[:3] == pytest.approx((0, 0, 1.84444))


@pytest.mark.parametrize("mean, scatter", [(3, 0), (100, 0), (100, 0.3)])
def test_intervals_hold_the_truth_even_where_spores_clump(mean, scatter):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean * rng.normal(1, scatter, (1000, 8)).clip(0)).astype(float)
    found = [density_interval(each, np.ones(8)) for each in counts]
    assert 0.93 < np.mean([each.lower <= mean <= each.upper for each in found]) < 0.995


def test_spores_at_the_edge_do_not_bias_the_concentration(tmp_path):
    """Counting all in sight would give 56% too many here, and only whole ones 44% too few."""
    rng, side, length, placements = np.random.default_rng(1), 120, 30, {}
    for name in map(str, range(400)):
        centres = rng.uniform(-40, side + 40, (rng.poisson(20), 2))  # 20 in 200 × 200 px
        boxes = np.hstack([centres - length / 2, centres + length / 2]).clip(0, side)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        objects = Objects(boxes, np.zeros(len(boxes), int))
        field = Field(name, ImageRef(tmp_path / name), side, side, ("spore",), objects)
        placements[name] = Placement.of(field, measure_spores(field, None))
    grouping = Grouping.of_folders(placements)
    chamber = Chamber.parse("0.1mm", "1:10", grouping.sheet, dict.fromkeys(placements, 0.5))
    (row,) = chamber.table(grouping, placements).to_dict("records")
    truth = 10 * 20 / 1e-6  # 100 × 100 × 100 µm is a nanolitre
    assert row["spores_per_ml"] == pytest.approx(truth, rel=0.05)
    assert row["interval"] == "between fields"


@pytest.mark.parametrize("dilution", [10, "10", "10x", "1:10", "1/10", "1 in 10", "10-fold"])
@pytest.mark.parametrize("depth", ["0.1mm", "0,1 mm", "100 µm"])
def test_spellings_of_the_depth_and_the_dilution(depth, dilution):
    chamber = Chamber.parse(depth, dilution, SHEET.assign(Dilution=["", "2"]), dict(a=1, b=1))
    assert (chamber.depth_um, chamber.dilutions) == (100, dict(a=10, b=2))


@pytest.mark.parametrize(
    "depth, dilution, scale, message",
    [
        ("0.1", None, 1, "with its unit"),
        ("0mm", None, 1, "with its unit"),
        ("0.1mm", "0.1", 1, "write 10 or 1:10"),
        ("0.1mm", None, None, "need --um-per-px"),
        (None, 10, 1, "goes with --chamber-depth"),
    ],
)
def test_what_cannot_give_a_concentration_is_refused(depth, dilution, scale, message):
    with pytest.raises(UserError, match=message):
        Chamber.parse(depth, dilution, SHEET, dict(a=1, b=scale))
