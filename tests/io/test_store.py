import numpy as np
from safetensors.numpy import save_file

from mmspore.io.results.store import RecordStore
from mmspore.records import Objects

OBJECTS = Objects(np.array([[1.0, 2, 3, 4]]), np.array([1]), np.array([[0.25, 0.5]]))


def test_notes_and_scales_come_back(tmp_path):
    store = RecordStore(tmp_path)
    assert store.load_scales() == {}
    store.save("a", 64, 48, OBJECTS, dict(diameter=31.7))
    store.save_scales(dict(camera=31.5))
    width, height, objects, notes = store.load("a")
    assert (width, height, notes, objects.scores.tolist()) == (64, 48, dict(diameter=31.7), [0.5])
    assert store.load_scales() == dict(camera=31.5)


def test_a_record_of_the_first_format_opens(tmp_path):
    save_file({"header": np.array([1, 64, 48]), **OBJECTS.arrays()}, tmp_path / "a.safetensors")
    record = RecordStore(tmp_path).load("a")
    assert (record.objects.boxes.tolist(), record.notes) == ([[1, 2, 3, 4]], {})
