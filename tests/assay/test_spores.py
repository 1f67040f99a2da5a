from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmspore.assay.magnification import BodySizes
from mmspore.assay.quality import in_clumps
from mmspore.assay.rules import Rule
from mmspore.assay.spores import measure_spores
from mmspore.assay.tally import Tally, fill_censored
from mmspore.errors import UserError
from mmspore.records import OTHER_END, Field, ImageRef, Lines, Objects, Tubes
from mmspore.records.bodies import without_collapsed_bodies

NAN = float("nan")
AG = ("Ag",)


def field_of(spores, hold_tubes=False, points=True, width=400):
    """Level spores, 40 px long, from (x of the left Head, left tube, right tube); None is Ng."""
    boxes, keypoints = [], []
    for x, left, right in spores:
        tails = np.clip([x - (left or 0), x + 40 + (right or 0)], 0, width)
        keypoints.append([[x, 50], [x + 40, 50], [tails[0], 50], [tails[1], 50]])
        x0, x1 = tails if hold_tubes else (x, x + 40)
        boxes.append([max(x0, 0), 45, min(x1, width), 55])
    objects = Objects(
        np.array(boxes),
        np.array([left is None for _, left, _ in spores]),
        keypoints=np.array(keypoints, float).reshape(-1, 4, 2) if points else None,
    )
    return Field("a.png", ImageRef(Path("a.png")), width, 100, ("Ag", "Ng"), objects)


def test_rate_and_degree_by_hand():
    spores = measure_spores(field_of([(50, 10, 20), (150, 0, 10), (250, None, None)]), AG)
    tally = spores.tally()
    assert spores.degree.tolist() == [75, 25, 0]
    assert (tally.spores, tally.germinated) == (3, 2)
    assert tally.rate == pytest.approx(200 / 3)
    assert (tally.degree, tally.germinated_degree) == pytest.approx((100 / 3, 50))
    assert tally.mean("tube_length") == pytest.approx(40 / 3)
    assert tally.germinated_mean("tube_length") == 20


def test_calibration_scales_lengths_but_not_the_degree():
    spores = measure_spores(field_of([(50, 10, 20)]), AG, um_per_px=0.5)
    assert (spores.body_length[0], spores.tube_length[0], spores.degree[0]) == (20, 15, 75)


@pytest.mark.parametrize("text", ["0.5x", "50%", "20px", "10um", "10 µm"])
def test_a_rule_asks_one_tube_to_reach_the_length(text):
    field = field_of([(50, 15, 15), (150, 0, 20), (250, None, None)])
    spores = measure_spores(field, AG, Rule.parse(text), um_per_px=0.5)
    assert spores.germinated.tolist() == [0, 1, 0]
    assert spores.degree.tolist() == [0, 50, 0]
    assert spores.flags["short_tube"].tolist() == [True, False, False]


@pytest.mark.parametrize("text", ["0.5", "10mm", "-1x", "x", "0,5x"])
def test_a_rule_without_a_known_unit_is_refused(text):
    with pytest.raises(UserError, match="--min-tube"):
        Rule.parse(text)


def test_a_length_rule_needs_points_and_a_calibration():
    with pytest.raises(UserError, match="keypoint model"):
        measure_spores(field_of([(50, 1, 1)], points=False), AG, Rule(0.5))
    with pytest.raises(UserError, match="um-per-px"):
        measure_spores(field_of([(50, 1, 1)]), AG, Rule(5, "µm"))


def test_unmeasured_figures_are_blank():
    empty = measure_spores(field_of([]), AG).tally()
    assert empty.spores == 0 and np.isnan([empty.rate, empty.degree]).all()
    no_points = measure_spores(field_of([(50, None, None)], points=False), AG)
    assert no_points.tally().rate == 0
    assert np.isnan([no_points.degree[0], no_points.tally().degree]).all()
    one_class = measure_spores(field_of([(50, 5, 5)]), None).tally()
    assert one_class.spores == 1 and np.isnan([one_class.rate, one_class.degree]).all()


def test_missing_points_leave_the_call_and_do_not_lower_the_degree():
    spores = measure_spores(field_of([(50, 0, 20), (150, NAN, 4)]), AG, Rule(0.25))
    assert np.isnan(spores.degree[1]) and spores.flags["missing_points"].tolist() == [False, True]
    assert (spores.tally().rate, spores.tally().degree) == (100, 50)


def test_the_border_rule_drops_cut_bodies_and_keeps_cut_tubes():
    field = field_of([(0, 0, 9), (1, None, None), (3, 30, 0), (340, 0, 99)], hold_tubes=True)
    spores = measure_spores(field, AG)
    assert spores.counted.tolist() == [False, False, True, True]
    assert spores.flags["cut_tube"].tolist() == [False, False, True, True]


def test_without_points_spores_at_the_edge_are_counted_and_flagged():
    spores = measure_spores(field_of([(0, 0, 9), (99, 0, 9)], points=False), AG)
    assert spores.counted.all() and spores.flags["edge"].tolist() == [True, False]


@given(st.integers(-10, 370), st.integers(0, 80), st.integers(0, 80))
def test_neither_box_style_nor_tubes_nor_end_order_change_what_is_counted(x, left, right):
    field = field_of([(x, left, right)])
    swapped = replace(field.objects, keypoints=field.objects.keypoints[:, OTHER_END])
    first = measure_spores(field, AG)
    for other in (field_of([(x, left, right)], hold_tubes=True), replace(field, objects=swapped)):
        second = measure_spores(other, AG)
        assert (first.counted, first.degree) == (second.counted, second.degree)
        assert first.flags == second.flags
    assert first.counted == measure_spores(field_of([(x, None, None)]), AG).counted


def test_cut_tubes_do_not_bias_the_mean_degree():
    random = np.random.default_rng(0)
    places, tubes = random.uniform(0, 360, 6000), random.uniform(10, 150, 6000)
    spores = measure_spores(field_of(list(zip(places, 0 * tubes, tubes, strict=True))), AG)
    truth, whole = 100 * 80 / 40, spores.counted & ~spores.flags["cut_tube"]
    assert spores.tally().degree == pytest.approx(truth, rel=0.02)
    assert max(spores.degree[whole].mean(), spores.degree[spores.counted].mean()) < 0.95 * truth


def test_the_censored_mean_is_the_area_under_scipys_survival_curve():
    random = np.random.default_rng(1)
    values, cut = random.integers(1, 20, 60).astype(float), random.random(60) < 0.3
    survival = stats.ecdf(stats.CensoredData.right_censored(values, cut)).sf
    area = np.diff(survival.quantiles, prepend=0) @ np.r_[1, survival.probabilities[:-1]]
    assert fill_censored(values, cut).mean() == pytest.approx(area)


def test_pooling_weighs_spores_not_fields():
    fields = [field_of([(50, 0, 40)]), field_of([(50, None, None)] * 3), field_of([])]
    pooled = Tally.pool([measure_spores(field, AG).tally() for field in fields])
    assert (pooled.spores, pooled.rate, pooled.degree) == (4, 25, 25)


@pytest.mark.parametrize("rate", [0.05, 0.95])
def test_two_tubes_and_the_edge_bias_neither_rate_nor_degree(rate):
    random, count = np.random.default_rng(2), 3000
    tubes = random.gamma(3, 12, (count, 2)) * (random.random((count, 2)) < [1, 0.5])
    places = random.uniform(-20, 380, count)
    # Each place is used for both classes, so that chance does not set the rate.
    grown = measure_spores(field_of(list(zip(places, *tubes.T, strict=True))), AG).tally()
    resting = measure_spores(field_of([(x, None, None) for x in places]), AG).tally()
    pooled = Tally.pool([grown] * round(20 * rate) + [resting] * round(20 - 20 * rate))
    assert pooled.rate == pytest.approx(100 * rate, rel=0.01)
    assert pooled.degree == pytest.approx(rate * 100 * tubes.sum(axis=1).mean() / 40, rel=0.03)


def test_spores_that_touch_are_flagged_and_counted():
    field = field_of([(50, 0, 9), (80, None, None), (200, 0, 9)])
    spores = measure_spores(field, AG)
    assert spores.flags["clump"].tolist() == [True, True, False] and spores.counted.all()
    round_ones = np.array([[0, 0, 20, 20], [20, 0, 40, 20], [39, 19, 59, 39.0]])
    assert in_clumps(round_ones).tolist() == [True, True, False]


def test_traced_lengths_hold_branches_and_fall_back_on_the_straight_line():
    field = field_of([(50, 10, 30), (330, 0, 10)])
    bent, branch = [[90, 50], [105, 70], [120, 50]], [[105, 70], [105, 78]]
    tubes = Tubes.pack([[(bent, -1), (branch, 0)], [([[370, 50], [399, 50]], -1)]])
    spores = measure_spores(replace(field, objects=replace(field.objects, tubes=tubes)), AG)
    assert spores.traced_tube_length.tolist() == [10 + 50 + 8, 29]
    assert (spores.branch_length.tolist(), spores.traced_degree[0]) == ([8, 0], 170)
    assert spores.flags["untraced"].tolist() == [True, False]
    assert spores.flags["cut_tube"].tolist() == [False, True]
    assert np.isnan(measure_spores(field, AG).traced_degree).all()


def test_a_models_collapsed_heads_give_no_degree():
    field = field_of([(50, 0, 20), (200, 0, 20), (300, None, None)])
    field.objects.keypoints[0, [0, 2], 0] = 85
    spores = measure_spores(replace(field, objects=without_collapsed_bodies(field.objects)), AG)
    assert spores.flags["missing_points"].tolist() == [True, False, False]
    assert (spores.tally().germinated, spores.tally().germinated_degree) == (2, 50)
    long_tubes = field_of([(50, 0, 200), (100, 0, 150)], hold_tubes=True)
    kept = replace(long_tubes, objects=without_collapsed_bodies(long_tubes.objects))
    assert measure_spores(kept, AG).tally().degree == 437.5


def test_odd_spores_among_many_images_are_no_second_magnification():
    random, sizes = np.random.default_rng(3), BodySizes()
    for image in range(300):
        sizes.add(str(image), random.lognormal(4, 0.2, random.integers(1, 9)))
    sizes.add("odd", np.array([6, 50, 55]))
    assert sizes.mismatch() is None
    sizes.add("closer", random.lognormal(4.7, 0.2, 20))
    assert "closer" in sizes.mismatch()


def germling(*tree, outline=None):
    """An ellipse of 40 × 20 px round (200, 50), with these (points, parent) lines."""
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    ellipse = np.column_stack([200 + 20 * np.cos(turn), 50 + 10 * np.sin(turn)])
    contours = Lines.pack([ellipse if outline is None else outline])
    objects = Objects([[180, 40, 220, 60]], [0], contours=contours, tubes=Tubes.pack([tree]))
    return replace(field_of([]), objects=objects)


def test_a_germling_with_many_tubes_is_measured_whole():
    field = germling(
        ([[220, 50], [250, 90], [280, 50]], -1),
        ([[250, 90], [255, 90]], 0),
        ([[252, 90], [252, 93]], 1),
        ([[180, 50], [170, 50]], -1),
        ([[205, 41], [205, 21]], -1),
    )
    spores = measure_spores(field, AG, um_per_px=0.5)
    assert (spores.tubes[0], spores.tips[0], spores.longest_tube[0]) == (3, 5, 50)
    assert (spores.traced_tube_length[0], spores.branch_length[0]) == (69, 4)
    assert (spores.tube_length[0], spores.degree[0]) == pytest.approx((45, 225))
    sizes = spores.body_length[0], spores.body_width[0], spores.body_area[0]
    assert sizes == pytest.approx((20, 10, 50 * np.pi), rel=0.005)
    assert sorted(spores.points[0, 2:].tolist()) == [[170, 50], [280, 50]]
    assert Tally.pool([spores.tally()] * 2).mean("traced_degree") == pytest.approx(345)


def test_the_rule_judges_the_traced_length():
    curled = germling(([[220, 50], [240, 50], [240, 58], [222, 58]], -1))
    assert measure_spores(curled, AG, Rule(1)).germinated[0] == 1
    assert measure_spores(curled, AG, Rule(1.2)).germinated[0] == 0


def test_a_curved_bodys_width_is_its_thickness():
    x = np.linspace(-20, 20, 21)
    bend, half = x**2 / 40, 3 * np.sqrt(1 - (x / 20) ** 2)
    sickle = np.vstack([np.c_[x, bend + half], np.c_[x, bend - half][::-1]]) + np.array([200, 45])
    assert measure_spores(germling(outline=sickle), AG).body_width[0] == pytest.approx(6)
