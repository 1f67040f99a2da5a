import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmspore.io.labels import read_labels
from mmspore.io.labels.conversion import write_labels
from mmspore.records import Field, ImageRef, Lines, Objects
from mmspore.records.geometry import enclosing_box

CLASSES = ("<b>&孢子", "no", "Not germinated")


@pytest.mark.parametrize("label_format", ["labelme", "coco", "yolo", "voc"])
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 999), extra=st.sampled_from(["none", "keypoints", "contours"]))
def test_formats_round_trip(tmp_path_factory, picture, label_format, seed, extra):
    rng, out = np.random.default_rng(seed), tmp_path_factory.mktemp("copy")

    def field(name, count):
        outlines = rng.uniform(0, (100, 80), (count, 4, 2))
        points = np.where(rng.random((count, 4, 1)) < 0.8, outlines, np.nan)
        arrays = {"keypoints": points, "contours": Lines.pack(list(outlines))}
        arrays = {key: value for key, value in arrays.items() if key == extra}
        objects = Objects(enclosing_box(outlines), np.arange(count) % 3, **arrays)
        return Field(name, ImageRef(picture(name)), 100, 80, CLASSES, objects)

    splits = {
        "train": [field("a.png", 5), field("a.jpg", 0), field("Prøve 1/a.png", 3)],
        "val": [field("val/a.png", 2)],
    }
    write_labels(splits, label_format, out)
    copy = read_labels(out)
    assert (copy.format, copy.classes) == (label_format, CLASSES)
    assert not [fault for fault in copy.faults if "points are missing" not in fault]
    for split, fields in splits.items():
        by_content = {each.path.read_bytes(): each.objects for each in copy.splits[split]}
        assert len(by_content) == len(fields)
        for each in fields:
            before, after = each.objects, by_content[each.path.read_bytes()]
            assert after.labels.tolist() == before.labels.tolist()
            for name in {"boxes", "boxes" if label_format == "voc" else extra} - {"none"}:
                expected, found = list(getattr(before, name)), list(getattr(after, name))
                np.testing.assert_allclose(found, expected, atol=0.01)


def test_pycocotools_reads_our_coco(tmp_path, picture):
    from pycocotools.coco import COCO

    field = Field(
        "a.png", ImageRef(picture("in/a.png")), 100, 80, ("Ag",), Objects([[1, 2, 11, 22]], [0])
    )
    write_labels({"train": [field]}, "coco", tmp_path / "out")
    path = tmp_path / "out/annotations/train.json"
    assert [(entry["bbox"], entry["area"]) for entry in COCO(path).imgToAnns[1]] == [
        ([1, 2, 10, 20], 200)
    ]
    assert (tmp_path / "out" / json.loads(path.read_bytes())["images"][0]["file_name"]).is_file()
