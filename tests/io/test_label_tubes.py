import json
from dataclasses import replace

import numpy as np
import pytest

from mmspore.io.labels import read_labels
from mmspore.io.labels.conversion import write_labels
from mmspore.io.labels.labelme import PARTIAL_FLAG, from_labelme, to_labelme
from mmspore.records import Field, ImageRef, Lines, Objects, Tubes

OUTLINE = [[40.13, 40.07], [50.21, 34.33], [60.57, 40.01], [50.9, 46.11]]
TREE = [
    ([[60.5, 40], [75, 41.25], [90, 40]], -1),
    ([[75, 41.25], [80, 55], [85, 70]], 0),
    ([[80, 55], [95, 58]], 1),
    ([[40.2, 40], [25, 38], [10.01, 40]], -1),
    ([[25, 38], [20, 22]], 3),
]


@pytest.fixture
def field(picture):
    objects = Objects(
        [[40.13, 34.33, 60.57, 46.11], [4.1, 60.2, 14.3, 70.7]],
        [1, 0],
        contours=Lines.pack([OUTLINE, None]),
        tubes=Tubes.pack([TREE, []]),
        ids=np.array([7, 3]),
        by_person=np.array([False, True]),
        tracks=np.array([12, -1]),
    )
    return Field("a.png", ImageRef(picture("in/a.png")), 100, 80, ("Ng", "Ag"), objects)


def assert_same(first, second):
    first, second = first.arrays(), second.arrays()
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def trees(objects):
    """Each line with the start of its parent, which does not depend on their order."""
    return [
        sorted((line.tolist(), tree[up][0][0].tolist() if up >= 0 else []) for line, up in tree)
        for tree in objects.tubes
    ]


@pytest.mark.parametrize("label_format", ["labelme", "coco"])
@pytest.mark.parametrize("kept", [[0, 1], [1], []], ids=["germling", "no tubes", "empty"])
def test_a_field_survives_a_file(field, tmp_path, label_format, kept):
    objects = field.objects[np.array(kept, int)]
    objects = objects if 0 in kept else replace(objects, contours=None)
    field = replace(field, objects=objects, partial=True)
    write_labels({"": [field]}, label_format, tmp_path / "out")
    labelled = read_labels(tmp_path / "out")
    assert_same(labelled.fields[0].objects, objects)
    assert labelled.fields[0].partial and not labelled.faults


def test_content_keeps_the_plane_of_its_image(field):
    field = replace(field, image=ImageRef(field.path, 2, 5, 0, 1))
    again = from_labelme(json.loads(json.dumps(to_labelme(field))), field.path)
    assert again.image == field.image
    assert_same(again.objects, field.objects)


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_lines_drawn_in_any_order_and_direction_give_the_tree(field, grouped, seed):
    content, rng = to_labelme(field), np.random.default_rng(seed)
    lines = [shape for shape in content["shapes"] if shape["label"] == "tube"]
    for line in lines:
        content["shapes"].remove(line)
    for line in rng.permutation(lines):
        del line["mmspore"]
        line.update(label="Germ tube", points=line["points"][:: rng.choice([1, -1])])
        content["shapes"].append(line | ({} if grouped else {"group_id": None}))
    assert trees(from_labelme(content, field.path).objects) == trees(field.objects)


def test_branches_outlive_a_deleted_line_and_a_new_spore_gets_a_new_id(field):
    content = to_labelme(field)
    del content["shapes"][2]
    content["shapes"].append(dict(label="Ng", shape_type="rectangle", points=[[1, 1], [9, 9]]))
    objects = from_labelme(content, field.path).objects
    assert objects.tubes.tips.tolist() == [4, 0, 0]
    assert objects.ids.tolist() == [7, 3, 8] and objects.by_person.tolist() == [False, True, True]


def test_a_line_far_from_every_spore_is_reported(field, text):
    content = to_labelme(field)
    content["shapes"].append(dict(label="tube", shape_type="line", points=[[70, 3], [95, 3]]))
    labelled = read_labels(text("in/a.json", content))
    assert "(70, 3) touches no spore" in labelled.faults[0]


def test_ticking_partly_labelled_is_an_edit(field):
    content = to_labelme(replace(field, origin="predicted"))
    assert from_labelme(content, field.path).origin == "predicted"
    content["flags"][PARTIAL_FLAG] = True
    again = from_labelme(content, field.path)
    assert again.partial and again.origin == "labelled"
