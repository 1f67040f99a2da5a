import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspore.records.geometry import enclosing_box
from mmspore.simulation.lines import blob
from mmspore.simulation.optics import OPTICS
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.slide import Bulk, Slide
from mmspore.simulation.species import SPECIES
from mmspore.simulation.waves import Waves


def field(kind, seed, **options):
    return random_field(stream(seed), FieldSettings.of(SPECIES[kind], **options), (70, 70))


@given(st.integers(0, 10_000))
def test_any_species_has_labels_that_agree_with_each_other(seed):
    objects = field("germlings", seed, size=(192, 160), diameter=20, spores=5).objects
    tubes = objects.tubes
    assert ((tubes.tips > 0) == (objects.labels == 0)).all()
    for points in tubes.lines.points, objects.contours.points:
        assert ((points >= 0) & (points <= (192, 160))).all()
    for box, outline, tree in zip(objects.boxes, objects.contours, tubes, strict=True):
        assert enclosing_box(outline) == pytest.approx(box)
        for line, parent in tree:
            starts_on = outline if parent < 0 else tree[parent][0]
            assert np.hypot(*(starts_on - line[0]).T).min() < 2.5


@pytest.mark.parametrize("bodies", [1, 8])
def test_tubes_have_the_length_asked_for(bodies):
    drawn = field("fusarium", 0, size=(400, 400), diameter=20, spores=60, tube_length=bodies)
    lines = [tube.line for spore in drawn.spores for tube in spore.tubes]
    spans = [np.hypot(*(line[-1] - line[0])) for line in lines]
    assert np.median(spans) == pytest.approx(20 * bodies, rel=0.2)


@pytest.mark.parametrize("kind", OPTICS)
def test_diffraction_shows_a_clear_cell_and_leaves_the_background_even(kind):
    slide, outline = Slide((160, 128)), 50 + 10 * blob(stream(0), 0)
    with slide.patch(outline, 1, 0, Bulk(10)) as pen:
        pen.fill(outline, (0, 0, 0))
    light = Waves.random(stream(1), 20, kind).intensity(slide, np.zeros((128, 160), "f4"))
    assert light[110:, 130:] == pytest.approx(float(kind != "dark"), abs=0.05)
    assert np.ptp(light[36:64, 36:64]) > 0.1
