import numpy as np
import pytest

from mmspore.io.results.store import Record, Store
from mmspore.records import Lines, Objects, Tubes


def test_an_object_with_an_outline_and_five_branched_tubes_comes_back(tmp_path):
    random = np.random.default_rng(0)
    tree = [(random.random((4 + n, 2)), -1 if n < 5 else n - 5) for n in range(12)]
    outline = random.random((30, 2))
    shapes = dict(contours=Lines.pack([outline]), tubes=Tubes.pack([tree]), ids=np.array([7]))
    objects = Objects([[1.0, 2, 3, 4]], [1], np.array([[0.25, 0.5]]), **shapes)
    Store(tmp_path).record("found", "a", lambda: Record(64, 48, objects, dict(diameter=31.7)))
    width, height, read, notes = Store(tmp_path).record("found", "a", pytest.fail)
    assert (width, height, notes) == (64, 48, dict(diameter=31.7))
    assert (read.scores.tolist(), read.numbers.tolist()) == ([0.5], [7])
    np.testing.assert_equal((read.contours[0], read.tubes[0]), (outline, tree))


def test_stages_keep_their_data_apart(tmp_path):
    Store(tmp_path).save_data("scales", "a", dict(camera=31.5))
    assert Store(tmp_path).load_data("scales", "a") == dict(camera=31.5)
    assert Store(tmp_path).load_data("models", "a") is None
