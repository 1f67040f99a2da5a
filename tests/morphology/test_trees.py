"""From perfect maps back to the germlings that they were made from."""

import numpy as np
import pytest

from mmspore.datasets.germlings.marks import Germling, Marks, encode
from mmspore.morphology import maps
from mmspore.morphology.bodies import Bodies, find_bodies
from mmspore.morphology.trees import grow_trees
from mmspore.records import Tubes
from mmspore.records.geometry import enclosing_box
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.species import SPECIES

SIDE = 256
CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)


def xy(points):
    return np.column_stack([np.real(points), np.imag(points)])


def germling(centre, *tips, branches=()):
    """A round body with a straight tube to each tip."""
    outline = xy(centre + 10 * CIRCLE)
    tree = [(xy([centre + 10 * (tip - centre) / abs(tip - centre), tip]), -1) for tip in tips]
    tree += [(xy(branch), 0) for branch in branches]
    return Germling(enclosing_box(outline), outline, float(bool(tree)), tree)


def perfect_maps(germlings, hyphae=(), side=SIDE):
    marks = Marks.of(germlings, hyphae)
    targets = encode(marks, side)
    fine, coarse = (targets[name].transpose(2, 0, 1).copy() for name in ("fine", "directions"))
    return fine, coarse + 0.005, Bodies(marks.outlines, np.ones(len(germlings)), marks.germinated)


def traced(germlings, hyphae=(), marked=None, side=SIDE):
    return Tubes.pack(grow_trees(*perfect_maps(germlings, hyphae, side), (side, side), marked))


def true_lengths(germlings):
    return Tubes.pack([one.tree for one in germlings]).lengths


@pytest.mark.parametrize("degrees", [25, 45, 90, 150])
def test_tubes_go_straight_through_a_crossing(degrees):
    middle, turn = 128 + 128j, np.exp(1j * np.radians(degrees))
    pair = [germling(middle - 100, middle + 40), germling(middle - 70 * turn, middle + 110 * turn)]
    tubes = traced(pair)
    assert tubes.lines.ends == pytest.approx(xy([middle + 40, middle + 110 * turn]), abs=1)
    assert tubes.lengths == pytest.approx(true_lengths(pair), rel=0.02)


def test_a_branch_counts_and_a_hypha_that_crosses_does_not():
    spore = germling(30 + 128j, 230 + 128j, 30 + 60j, branches=[(100 + 128j, 130 + 180j)])
    tubes = traced([spore], hyphae=[xy([180 + 20j, 170 + 220j])])
    assert sorted(tubes.parents >= 0) == [False, False, True]
    assert tubes.lengths == pytest.approx(true_lengths([spore]), rel=0.02)


def test_a_tube_that_passes_a_spore_is_not_its_own():
    spores = [germling(30 + 100j, 220 + 100j), germling(120 + 112j, 120 + 160j)]
    assert traced(spores).lengths == pytest.approx(true_lengths(spores), rel=0.03)


def test_a_tube_is_followed_to_the_edge_and_over_a_gap():
    fine, coarse, bodies = perfect_maps([germling(100 + 100j, 400 + 100j)])
    fine[maps.LINE, :, 90:94] = 0
    tubes = Tubes.pack(grow_trees(fine, coarse, bodies, (SIDE, SIDE)))
    assert tubes.lengths == pytest.approx([SIDE - 110], abs=3)


def test_a_chambers_ruling_is_no_tube():
    spores = [germling(100 + 100j, 110 + 160j), germling(300 + 30j, 500 + 50j)]
    fine, coarse, bodies = perfect_maps(spores, [xy([109 + 155j, 172 + 533j])], side=544)
    fine[maps.TIP, 250:] = 0
    fine[maps.TIP, 70:90] *= 0.2  # The tube's own tip is faint against the ruling.
    lengths = Tubes.pack(grow_trees(fine, coarse, bodies, (544, 544))).lengths
    assert lengths[0] < 60 and lengths[1] == pytest.approx(191, abs=2)


def test_marked_ends_are_final_and_a_lost_tube_gives_none():
    spores = [germling(30 + 50j, 200 + 50j), germling(30 + 150j, 200 + 150j)]
    marked = np.array([[0, 40 + 50j, 120 + 50j], [1, 40 + 150j, 120 + 220j]])
    assert traced(spores, marked=marked).lengths == pytest.approx([80, 0], abs=1)


def test_empty_maps_hold_nothing():
    fine, coarse = np.zeros((4, 8, 8), "f4"), np.zeros((maps.COARSE_CHANNELS, 4, 4), "f4")
    assert grow_trees(fine, coarse, find_bodies(fine, coarse, 0.1), (16, 16)) == []
    lone = Bodies((8 + 8j + 4 * CIRCLE)[None], np.ones(1), np.ones(1))
    assert grow_trees(fine, coarse, lone, (16, 16)) == [[]]


@pytest.mark.parametrize("seed", range(3))
def test_crowded_long_tubes_keep_their_total_length(seed):
    options = dict(size=(640, 640), diameter=52, tube_length=3, spores=25)
    truth = random_field(stream(seed), FieldSettings.of(SPECIES["fusarium"], **options), (80, 80))
    truth = truth.objects
    spores = list(map(Germling, truth.boxes, truth.contours, truth.labels == 0, truth.tubes))
    lengths = traced(spores, side=640).lengths
    assert lengths.sum() == pytest.approx(truth.tubes.lengths.sum(), rel=0.04)
    assert np.isclose(lengths, truth.tubes.lengths, rtol=0.05).mean() >= 0.85
