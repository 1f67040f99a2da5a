from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.morphology import tubes as tracing
from mmspore.morphology.tubes import trace_tubes
from mmspore.pipeline.model_choice import choose_models
from mmspore.records import OTHER_END, Objects
from mmspore.records.geometry import box_iou, line_lengths, tube_lengths
from mmspore.simulation.lines import arc_length, in_view
from mmspore.simulation.optics import OPTICS
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.species import SPECIES

HEADS = np.array([[30.0, 110], [94, 110]])


def curve(start, angle, length, turn):
    steps = np.exp(1j * (angle + turn * np.linspace(0, 1, 100))) * length / 100
    return start + np.pad(steps.cumsum(), (1, 0)).view(float).reshape(-1, 2)


def picture(*lines, style="dark", zoom=1):
    """A level body between HEADS, and tubes 4 px wide, drawn without the simulator."""
    fine = np.zeros((220 * 4, 240 * 4), "uint8")
    cv2.ellipse(fine, (62 * 4, 110 * 4), (32 * 4, 5 * 4), 0, 0, 360, 1, -1)
    for line in lines:  # A drawn line's round cap reaches past its last point.
        shaft = line[np.linalg.norm(line - line[-1], axis=1) > 2]
        cv2.polylines(fine, [(shaft * 4).astype("int32")], False, 1, 16)
    shape = fine - cv2.erode(fine, np.ones((9, 9))) * (style == "walls")
    shape = cv2.resize(shape.astype("f"), None, None, zoom / 4, zoom / 4, cv2.INTER_AREA)
    grey = 40 + 90 * shape if style == "bright" else 190 - 90 * shape
    grey += np.random.default_rng(0).normal(0, 4, grey.shape)
    return cv2.cvtColor(grey.astype("uint8"), cv2.COLOR_GRAY2RGB)


def spore(tail, zoom=1):
    points = np.array([[*HEADS, HEADS[0], tail]]) * zoom
    return Objects(np.array([30, 105, 94, 115]) * zoom, [0], keypoints=points)


def traced(image, objects, **options):
    """The right end's tube and branches."""
    return line_lengths(trace_tubes(image, objects, **options))[0, 1]


@pytest.mark.parametrize("style", ["dark", "bright", "walls"])
@pytest.mark.parametrize(("length", "turn"), [(20, 0), (60, 1.5), (90, -3.5), (150, 2)])
def test_a_tube_has_its_length_along_the_curve(style, length, turn):
    tube = curve(HEADS[1], -turn / 5, length, turn)
    main, *branches = traced(picture(tube, style=style), spore(tube[-1]))
    assert main == pytest.approx(length, rel=0.03) and np.isnan(branches).all()


@pytest.mark.parametrize("zoom", [0.5, 3])
def test_magnification_does_not_matter(zoom):
    tube = curve(HEADS[1], 0, 70, 2.5)
    line = trace_tubes(picture(tube, zoom=zoom), spore(tube[-1], zoom))[0, 1, 0] / zoom
    assert line_lengths(line) == pytest.approx(70, rel=0.03)
    np.testing.assert_allclose(line[[0, -1]], tube[[0, -1]], atol=0.05)


@pytest.mark.parametrize("style", ["dark", "walls"])
def test_a_branch_counts_and_a_crossing_fibre_does_not(style):
    tube = curve(HEADS[1], -0.3, 90, 1)
    branch, fibre = curve(tube[50], -1, 30, 0.4), curve(tube[50] + [-12, 30], -1.2, 62, 0)
    found = traced(picture(tube, branch, style=style), spore(tube[-1]))
    assert np.nansum(found) == pytest.approx(120, rel=0.04)
    assert np.isnan(traced(picture(tube, fibre, style=style), spore(tube[-1]))[1:]).all()


def test_points_with_no_tube_between_them_have_no_trace():
    stump, tip = curve(HEADS[1], 0, 15, 0), curve(np.array([165.0, 110]), 0, 15, 0)
    for image in (picture(), picture(stump, tip), np.zeros((220, 240, 3), "uint8")):
        assert np.isnan(trace_tubes(image, spore(tip[-1]), complete=True)[0, 0]).all()
        assert np.isnan(trace_tubes(image, spore(tip[-1]))).all()


def test_a_models_tubes_are_completed_and_a_persons_are_not():
    tube, missed = curve(HEADS[1], 0, 100, 2.5), curve(HEADS[0], 2.7, 50, -2)
    image, objects = picture(tube, missed), spore(tube[40])
    lengths = line_lengths(trace_tubes(image, objects, complete=True))[0, :, 0]
    assert lengths == pytest.approx([50, 100], abs=3)
    assert traced(image, objects)[0] == pytest.approx(40, rel=0.03)


def test_a_tube_ends_at_the_images_edge():
    tube = curve(HEADS[1], 0, 200, 0)
    assert traced(picture(tube), spore(tube[50]), complete=True)[0] == pytest.approx(146, abs=3)


@given(st.lists(st.sampled_from([0, 0.01, 30, 94, 110, 220, np.nan]), min_size=8, max_size=8))
@pytest.mark.filterwarnings("error")
def test_any_points_can_be_traced(values):
    objects = replace(spore(HEADS[1]), keypoints=np.reshape(values, (1, 4, 2)))
    assert not np.isinf(trace_tubes(picture(curve(HEADS[1], 0, 60, 0)), objects, True)).any()


def curved_field(seed, index, optics):
    options = dict(optics=optics, bend=(0.8, 1.6), branching=0.5)
    settings = FieldSettings.of(SPECIES["fusarium"], **options)
    return random_field(stream(seed, index), settings, rate=(60, 80))


def test_neither_the_order_of_ends_nor_batches_change_the_lines(monkeypatch):
    field = curved_field(11, 0, "bright")
    lines = trace_tubes(field.image, field.objects)
    monkeypatch.setattr(tracing, "_SPORES_AT_ONCE", 4)
    swapped = replace(field.objects, keypoints=field.objects.keypoints[:, OTHER_END])
    np.testing.assert_allclose(trace_tubes(field.image, swapped)[:, ::-1], lines, atol=0.01)


def errors(field, model=None):
    """Percent errors of each whole germinated spore's lengths, from true points or a model's."""
    objects = model(field.image) if model else field.objects
    lengths = line_lengths(trace_tubes(field.image, objects, complete=bool(model)))
    straight = tube_lengths(objects.keypoints)
    main = np.where(np.isnan(lengths[..., 0]), straight, lengths[..., 0]).sum(axis=1)
    branches = np.nansum(lengths[..., 1:], axis=(1, 2))
    for true, box in zip(field.spores, field.objects.boxes, strict=True):
        overlaps = box_iou(box, objects.boxes)
        row = overlaps.argmax()
        is_whole = in_view(np.concatenate(true.outlines), field.image.shape[1::-1]).all()
        if true.tubes and is_whole and overlaps[row] > 0.5 and np.isfinite(main[row]):
            length = sum(tube.length for tube in true.tubes)
            main_length = sum(arc_length(tube.line) for tube in true.tubes)
            yield dict(
                straight=100 * (straight[row].sum() / length - 1),
                traced=100 * ((main[row] + branches[row]) / length - 1),
                straight_main=100 * (straight[row].sum() / main_length - 1),
                traced_main=100 * (main[row] / main_length - 1),
                branched=length > main_length,
                branch_found=branches[row] > 0,
                untraced=(np.isnan(lengths[row, :, 0]) & (straight[row] > 0)).any(),
            )


@pytest.mark.parametrize("optics", OPTICS)
def test_simulated_curved_and_branched_tubes(optics):
    rows = pd.DataFrame(row for i in range(3) for row in errors(curved_field(12, i, optics)))
    assert rows.traced.abs().median() <= 4
    assert rows.traced.abs().mean() < rows.straight.abs().mean() / 2


@pytest.mark.slow
@pytest.mark.parametrize("points", ["true", "fusarium"])
def test_the_documented_accuracy(points):
    model = None if points == "true" else choose_models(points).load()
    rows = pd.DataFrame(
        dict(row, optics=optics)
        for seed, optics in enumerate(OPTICS, 9001)
        for index in range(20)
        for row in errors(curved_field(seed, index, optics), model)
    )
    lengths = rows[["straight", "traced", "straight_main", "traced_main"]]
    print(f"\n{points} points, {len(rows)} spores; median absolute error, %")
    for groups in (rows.optics, rows.branched, lambda _: "all"):
        print(lengths.abs().groupby(groups).median().round(1))
    print(f"mean error {lengths.mean().round(1).to_dict()}")
    print(f"over 10% off {(lengths.abs() > 10).mean().round(2).to_dict()}")
    print(rows.groupby("branched")[["branch_found", "untraced"]].mean().round(2))
    assert rows.traced.abs().median() <= 4
