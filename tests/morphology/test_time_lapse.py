"""Following spores, from objects whose truth is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mmspore.assay.histories import Histories
from mmspore.assay.spores import measure_spores
from mmspore.morphology.time_lapse import follow_spores
from mmspore.morphology.tracks import find_shift
from mmspore.records import NO_TRACK, Field, ImageRef, Objects, Tubes
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.species import SPECIES
from mmspore.simulation.time_lapses import TimeLapse

SIZE = (560, 448)


def follow(frames):
    image = ImageRef(Path("a.png"))
    fields = [Field("a", image, *SIZE, ("G", "NG"), objects, "predicted") for objects in frames]
    followed = follow_spores(fields, ["G"])
    mended = [replace(f, objects=o) for f, o in zip(fields, followed.frames, strict=True)]
    counted = [(field, measure_spores(field, ["G"])) for field in mended]
    return followed, Histories.of(counted, np.arange(len(frames), dtype=float), followed.drift)


def spores(*each):
    """Bodies of 20 px, from a centre and then any points of a tube that leaves it."""
    centres = np.array([points[0] for points in each], float)
    trees = [[(np.array(points[1:], float), -1)] if points[1:] else [] for points in each]
    boxes = np.hstack([centres - 10, centres + 10])
    return Objects(boxes, np.array([not tree for tree in trees]), tubes=Tubes.pack(trees))


def test_a_shift_is_found_among_strays_and_a_lone_spore_is_not_carried_off():
    rng = np.random.default_rng(0)
    before = rng.uniform(0, 30, (80, 2))
    after = np.vstack([np.add(before[20:], [7, -4]), rng.uniform(0, 30, (20, 2))])
    assert find_shift(before, after) == pytest.approx([7, -4])
    assert find_shift(before[:1], before[:1] + 20).tolist() == [0, 0]


def test_spores_keep_their_tracks_through_drift_misses_and_wrong_calls():
    late = np.concatenate([frames_late(seed) for seed in range(5)])
    assert len(late) > 120 and np.mean(abs(late) <= 1) >= 0.95


def frames_late(seed):
    rng = np.random.default_rng(seed)
    settings = FieldSettings.of(SPECIES["botrytis"], size=SIZE, diameter=26, spores=30)
    truth, frames = TimeLapse.random(rng, settings, 14), []
    for frame in range(14):
        objects = truth.objects(frame)
        objects = objects[rng.permutation(len(objects))[2 * bool(frame) :]]
        missed = rng.random(len(objects)) < 0.05
        trees = [[] if lost else tree for tree, lost in zip(objects.tubes, missed, strict=True)]
        frames.append(replace(objects, labels=objects.labels | missed, tubes=Tubes.pack(trees)))
    followed, histories = follow(frames)
    ids = frames[0].ids
    assert all((ids[objects.tracks - 1] == objects.ids).all() for objects in followed.frames)
    assert followed.drift == pytest.approx(truth.drift, abs=0.5)
    late = histories.first - np.ceil(truth.onsets[ids - 1]).clip(max=14)
    assert np.nanmedian(abs(histories.growth_rates / truth.speeds[ids - 1] - 1)) < 0.02
    totals, germinated = np.transpose([histories.counts(frame) for frame in range(14)])
    assert (np.diff(germinated / totals) >= 0).all()
    return late[histories.counted]


def test_a_simulated_frame_shows_its_spores_where_the_drift_has_put_them():
    options = dict(size=(160, 128), diameter=20, spores=4, optics="bright")
    truth = TimeLapse.random(stream(0), FieldSettings.of(SPECIES["botrytis"], **options), 6)
    changed = abs(truth.image(5).astype(int) - truth.image(0)).max(axis=2) > 20
    for left, top, right, bottom in truth.objects(5).boxes.astype(int):
        assert changed[top:bottom, left:right].any()
    assert changed.mean() < 0.3


def test_tubes_go_straight_on_at_a_crossing_where_single_frames_swap_them():
    frames = []
    for reach in range(10, 200, 15):
        across, down = (110 + reach, 200), (200, 140 + reach / 1.2)
        if reach < 100:
            tubes = [(110, 200), across], [(200, 140), down]
        else:
            tubes = [(110, 200), (200, 200), down], [(200, 140), (200, 200), across]
        frames.append(spores([(100, 200), *tubes[0]], [(200, 130), *tubes[1]]))
    followed, histories = follow(frames)
    assert followed.frames[-1].tubes.lines.ends == pytest.approx(np.array([across, down]), abs=3)
    assert followed.frames[-1].tubes.lengths == pytest.approx([reach, reach / 1.2], abs=4)
    assert histories.growth_rates == pytest.approx([15, 12.5], rel=0.03)


def test_a_tube_that_passes_a_dormant_spore_is_not_its_own():
    frames = []
    for tip in range(120, 300, 14):
        passed = [(210, 200), (tip, 200)] if tip > 215 else []
        frames.append(spores([(100, 200), (110, 200), (min(tip, 190), 200)], [(200, 200), *passed]))
    followed, histories = follow(frames)
    assert histories.germinated.tolist() == [True, False]
    assert followed.frames[-1].labels.tolist() == [0, 1]
    assert followed.frames[-1].tubes.lengths == pytest.approx([tip - 110, 0], abs=4)


def test_a_body_that_its_tube_pushes_away_is_followed_past_a_newcomer():
    still = [[(40.0 * n + 40, 400)] for n in range(6)]
    frames = [spores([(300, 200)], *still)]
    for x in range(260, 90, -40):
        frames.append(spores([(x, 200), (x + 10, 200), (310, 200)], [(300, 240)], *still))
    followed, histories = follow(frames)
    assert followed.frames[-1].tracks[:2].tolist() == [1, NO_TRACK] and histories.seen.all()


def test_a_tube_that_was_too_short_to_see_is_dated_by_its_growth():
    tubes = [[(110, 200), (110 + 6 * (t - 1.5), 200)] if t > 4 else [] for t in range(12)]
    _, histories = follow([spores([(100, 200), *tube]) for tube in tubes])
    assert histories.first.tolist() == [2]


def test_spores_that_go_are_lost_or_overgrown():
    frames = []
    for frame in range(6):
        others = [[(150, 200)], [(300, 300)]] if frame < 3 else []
        frames.append(
            spores([(100, 200), (110, 200), (115 + 15 * frame, 200)], [(50, 50)], *others)
        )
    _, histories = follow(frames)
    table = histories.table().fillna(-1)
    assert table.overgrown_time.tolist() == [-1, -1, 3, -1]
    assert table.lost_time.tolist() == [-1, -1, -1, 3]
    assert (histories.counts(2), histories.counts(3)) == ((4, 1), (2, 1))
