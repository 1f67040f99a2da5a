import math
from pathlib import Path

import numpy as np
import pytest

from mmspore.assay.stems import bundle_errors, measure_section, one_record_each
from mmspore.records import Field, ImageRef, Lines, Objects

CLASSES = ("small", "big", "in", "out")
STEM = [("out", (100, 100, 500, 500)), ("in", (200, 200, 400, 400))]
BUNDLES = [
    ("small", (110, 290, 120, 310)),
    ("small", (290, 110, 300, 120)),
    ("big", (150, 280, 190, 320)),
]


def section(shapes, scores=None, contours=None, classes=CLASSES):
    labels = [classes.index(name) for name, _ in shapes]
    objects = Objects(
        boxes=[box for _, box in shapes],
        labels=labels,
        class_scores=scores and np.eye(len(classes))[labels] * np.array(scores)[:, None],
        contours=contours and Lines.pack(contours),
    )
    return Field("a.png", ImageRef(Path("a.png")), 1000, 600, classes, objects)


def test_traits_from_boxes_use_ellipses_and_say_so():
    measured = measure_section(section(STEM + BUNDLES), um_per_px=2)
    expected = {
        "small_bundles": 2,
        "small_box_area": 1200,
        "small_area": 300 * math.pi,
        "small_mean_area": 150 * math.pi,
        "big_bundles": 1,
        "big_box_area": 6400,
        "stem_diameter": 800,
        "cavity_diameter": 400,
        "wall_thickness": 200,
    }
    assert {name: measured.traits[name] for name in expected} == pytest.approx(expected)
    assert (measured.area_source, measured.flags, measured.usable) == ("ellipse", (), True)


def test_a_contour_gives_the_true_area():
    triangle = np.array([(110, 290), (120, 290), (110, 310)])
    measured = measure_section(section(BUNDLES, contours=[triangle, None, None]))
    assert measured.areas[0] == 100
    assert measured.box_areas[0] == 200
    assert measured.area_sources.tolist() == ["contour", "ellipse", "ellipse"]
    assert measured.area_source == "mixed"


def test_classes_match_by_name_in_any_order():
    shapes = [(" Large", BUNDLES[2][1]), ("SMALL", BUNDLES[0][1]), ("SMALL", BUNDLES[1][1])]
    traits = measure_section(section(shapes, classes=(" Large", "SMALL"))).traits
    assert (traits["small_bundles"], traits["big_bundles"]) == (2, 1)


def test_a_kind_that_nobody_looked_for_is_blank():
    measured = measure_section(section(BUNDLES[:2], classes=("small",)))
    assert math.isnan(measured.traits["big_bundles"])
    assert math.isnan(measured.traits["stem_diameter"])
    assert measured.flags == ()


def test_a_cut_stem_is_flagged_and_has_no_diameter():
    measured = measure_section(section([("out", (0, 100, 500, 500)), STEM[1], *BUNDLES]))
    assert measured.flags == ("cut_stem",)
    assert not measured.usable
    assert math.isnan(measured.traits["stem_diameter"])
    assert math.isnan(measured.traits["wall_thickness"])
    assert measured.traits["cavity_diameter"] == pytest.approx(200)


def test_two_stems_are_flagged_even_if_their_boxes_overlap():
    shapes = [*STEM, ("out", (480, 150, 880, 550))]
    measured = measure_section(one_record_each(section(shapes, scores=[0.9, 0.9, 0.8])))
    assert measured.flags == ("two_stems",)
    assert not measured.usable
    assert math.isnan(measured.traits["cavity_diameter"])


@pytest.mark.parametrize(
    ("shapes", "flag"),
    [
        ([], "empty"),
        ([STEM[1], *BUNDLES], "no_outline"),
        ([STEM[0], *BUNDLES], "no_cavity"),
        ([*STEM, ("big", (700, 300, 740, 340))], "stray_bundles"),
        ([("in", STEM[0][1]), ("out", STEM[1][1])], "stray_cavity"),
        ([*STEM, *BUNDLES, ("small", BUNDLES[2][1])], "overlapping_bundles"),
    ],
)
def test_flags(shapes, flag):
    measured = measure_section(one_record_each(section(shapes)))
    assert measured.flags == (flag,)
    assert not measured.traits["wall_thickness"] < 0


def test_one_bundle_predicted_as_both_kinds_is_one_bundle():
    shapes = [*STEM, *BUNDLES, ("small", (152, 281, 190, 318))]
    kept = one_record_each(section(shapes, scores=[0.9, 0.9, 0.9, 0.9, 0.6, 0.7]))
    traits = measure_section(kept).traits
    assert (traits["small_bundles"], traits["big_bundles"]) == (3, 0)


def test_a_cavity_stays_inside_its_outline_and_is_not_a_second_stem():
    shapes = [("out", (110, 110, 490, 490)), ("out", STEM[1][1]), *STEM]
    kept = one_record_each(section(shapes, scores=[0.5, 0.4, 0.9, 0.8]))
    assert kept.objects.boxes.tolist() == [list(box) for _, box in STEM]


def test_errors_match_values_worked_out_by_hand():
    labelled = [section(BUNDLES), section(BUNDLES), section([])]
    predicted = [section(BUNDLES[1:]), section(BUNDLES), section(BUNDLES[1:2])]
    assert bundle_errors(predicted, labelled) == pytest.approx(
        {
            "small_count_mape": 25,
            "small_count_rmse": math.sqrt(2 / 3),
            "small_area_mape": 100 / 3,
            "small_area_rmse": math.sqrt((200**2 + 100**2) / 3) / 600_000,
            **dict.fromkeys(["big_count_mape", "big_count_rmse"], 0),
            **dict.fromkeys(["big_area_mape", "big_area_rmse"], 0),
        }
    )


def test_spores_have_no_bundle_errors():
    spores = [section([("Ag", (10, 10, 50, 50))], classes=("Ag", "Ng"))]
    assert bundle_errors(spores, spores) == {}
