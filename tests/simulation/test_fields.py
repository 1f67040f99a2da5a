from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.records.geometry import body_lengths, box_sizes, tube_lengths
from mmspore.simulation.lines import until_edge
from mmspore.simulation.optics import Optics
from mmspore.simulation.painting import paint_spore
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.slide import Slide
from mmspore.simulation.species import SPECIES

SIZE = (320, 240)


def field(kind="fusarium", seed=0, rate=(60, 60), **options):
    settings = FieldSettings.of(SPECIES[kind], **{"size": SIZE, "spores": 6, **options})
    return random_field(stream(seed), settings, rate)


@given(st.integers(0, 10_000))
def test_fusarium_labels_keep_their_promises(seed):
    drawn = field(seed=seed, diameter=60)
    objects, points = drawn.objects, drawn.objects.keypoints
    germinated = objects.labels == 0
    bodies = np.array([np.linalg.norm(s.spine[0] - s.spine[-1]) for s in drawn.spores])
    assert len(objects) == 6
    assert ((bodies >= 0.72 * 60) & (bodies <= 1.28 * 60)).all()
    assert (box_sizes(objects.boxes) > 0).all()
    assert np.isnan(points[~germinated, 2:]).all()
    for placed in points[germinated], points[:, :2], objects.boxes.reshape(-1, 2):
        assert ((placed >= 0) & (placed <= SIZE)).all()
    longest = tube_lengths(points[germinated]).max(axis=1) / bodies[germinated]
    assert ((longest >= 0.15) & (longest <= 1.5 + 1e-9)).all()
    assert (points[:, :2] >= objects.boxes[:, None, :2] - 1e-6).all()
    assert (points[:, :2] <= objects.boxes[:, None, 2:] + 1e-6).all()


def test_points_lie_on_the_ends_of_the_centre_lines():
    drawn = field(size=(900, 700), spores=40, rate=(100, 100))
    ends = []
    for spore, points in zip(drawn.spores, drawn.objects.keypoints, strict=True):
        if not ((np.vstack(spore.outlines) > 0) & (np.vstack(spore.outlines) < (900, 700))).all():
            continue
        expected = spore.spine[[0, -1, 0, -1]]
        for tube in spore.tubes:
            assert tube.line[0] == pytest.approx(expected[tube.end])
            expected[2 + tube.end] = tube.line[-1]
        assert points == pytest.approx(expected)
        ends.append(tuple(sorted(tube.end for tube in spore.tubes)))
    assert set(ends) == {(0,), (1,), (0, 1)}


@pytest.mark.parametrize("kind", ["fusarium", "botrytis"])
@pytest.mark.parametrize("seed", range(4))
def test_a_box_fits_the_pixels_that_were_drawn(kind, seed):
    drawn = field(kind, seed, spores=1, rate=(100, 100), boxes="tubes")
    strain, _ = FieldSettings.of(SPECIES[kind]).draw_setup(stream(seed))
    slide = Slide(SIZE)
    paint_spore(stream(0), slide, replace(strain, wall=0.5, defocused=0), drawn.spores[0])
    x, y, width, height = cv2.boundingRect((slide.layers.sum(axis=2) > 50).astype(np.uint8))
    assert drawn.objects.boxes[0] == pytest.approx([x, y, x + width, y + height], abs=1.5)


def test_the_kind_of_box_changes_nothing_else():
    body, tubes = (field(rate=(100, 100), boxes=boxes) for boxes in ("body", "tubes"))
    assert (body.image == tubes.image).all()
    assert (body.objects.keypoints == tubes.objects.keypoints).all()
    assert box_sizes(body.objects.boxes).sum() < box_sizes(tubes.objects.boxes).sum()


def test_a_line_stops_where_it_leaves_the_image():
    line = np.array([(10.0, 10), (2, 6), (-2, 4), (5, 1)])
    assert until_edge(line, (20, 20)).tolist() == [[10, 10], [2, 6], [0, 5]]
    assert len(until_edge(line[2:], (20, 20))) == 0


def test_dark_and_bright_optics_have_opposite_contrast():
    for kind, sign in ("dark", 1), ("bright", -1):
        slide = Slide((64, 64))
        slide.layers[24:40, 24:40, 1] = 170
        image = Optics.random(stream(1), 64, kind).expose(stream(2), slide).astype(float)
        assert sign * (image[28:36, 28:36].mean() - image[8:16, 28:36].mean()) > 15


@pytest.mark.parametrize("diameter", [16, 200])
def test_bodies_have_the_length_asked_for(diameter):
    objects = field(diameter=diameter, size=(diameter * 8,) * 2, spores=25).objects
    assert np.median(body_lengths(objects.keypoints)) == pytest.approx(diameter, rel=0.1)


def test_empty_and_crowded_fields():
    assert field(spores=0).objects.keypoints.shape == (0, 4, 2)
    assert len(field(spores=80).objects) == 80


def test_botrytis_has_no_points_and_keeps_its_density_in_a_larger_field():
    assert field("botrytis").objects.keypoints is None
    settings = FieldSettings.of(SPECIES["botrytis"], size=(3072, 2304))
    assert settings.spore_range(80) == (48, 96)
    assert settings.spore_range(160) == (12, 24)
