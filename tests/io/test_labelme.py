import base64
import json

import cv2
import numpy as np
import pytest

from mmspore.errors import UserError
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.labelme import is_untouched_prediction, write_labelme
from mmspore.records import Field, ImageRef, Objects
from mmspore.records.geometry import germination_degrees

NAMES = ("Head1", "Head2", "Tail1", "Tail2")
# A body 20 long, with one tube of 30.
POINTS = [[20, 30], [40, 30], [20, 30], [70, 30]]


def shape(label, kind, points, group=None):
    return dict(label=label, shape_type=kind, points=points, group_id=group, flags=None)


def box(x0, y0, x1, y1, group=None, label="Ag"):
    return shape(label, "rectangle", [[x0, y0], [x1, y1]], group)


def points(places=POINTS, group=None, names=NAMES):
    return [shape(name, "point", [p], group) for name, p in zip(names, places, strict=False)]


@pytest.fixture
def read(tmp_path, picture, text):
    picture("a.png")

    def read(*shapes, **keys):
        text("a.json", dict(shapes=shapes, imagePath="a.png", imageData=None, flags=None) | keys)
        labelled = read_labels(tmp_path)
        return labelled.fields[0].objects, labelled.faults

    return read


@pytest.mark.parametrize(
    ("kind", "corners"),
    [
        ("rectangle", [[10, 20], [30, 40]]),
        ("rectangle", [[30, 20], [10, 40]]),
        ("rectangle", [[30, 40], [30, 20], [10, 20], [10, 40]]),
        ("oriented_rectangle", [[20, 20], [30, 30], [20, 40], [10, 30]]),
        ("polygon", [[10, 20], [30, 25], [15, 40]]),
        (None, [[10, 20], [30, 25], [15, 40]]),
        ("linestrip", [[10, 20], [30, 25], [15, 40], [11, 21]]),
        ("circle", [[20, 30], [26, 38]]),
        ("mask", [[10, 20], [30, 40]]),
    ],
)
def test_any_enclosing_shape_gives_the_box_drawn(read, kind, corners):
    objects, faults = read(shape("Ng", kind, corners))
    assert objects.boxes.tolist() == [[10, 20, 30, 40]]
    assert objects.keypoints is None and not faults


def test_nested_contours_are_kept(read):
    outer, inner = [[5, 5], [95, 5], [50, 75]], [[40, 20], [60, 20], [50, 40]]
    mask = base64.b64encode(cv2.imencode(".png", np.ones((3, 4), "uint8"))[1]).decode()
    painted = shape("small", "mask", [[10, 7], [13, 9]]) | {"mask": mask}
    objects, _ = read(shape("out", "polygon", outer), shape("in", "polygon", inner), painted)
    assert [contour.tolist() for contour in objects.contours[:2]] == [outer, inner]
    assert sorted(objects.contours[2].tolist()) == [[10, 7], [10, 9], [13, 7], [13, 9]]


def test_lines_and_unknown_points_are_reported(read):
    objects, faults = read(shape("ruler", "line", [[1, 1], [9, 9]]), *points(names=["tip"]))
    assert not len(objects)
    assert "encloses nothing" in faults[0] and "'tip' is none of" in faults[1]


@pytest.mark.parametrize(
    "recorded", [r"..\old\a.png", r"C:\Users\Åsa\a.png", "A.PNG", "a.bmp", None]
)
def test_files_from_another_computer_find_their_image(read, recorded):
    objects, faults = read(box(1, 2, 3, 4), imagePath=recorded)
    assert len(objects) == 1 and not faults


@pytest.mark.parametrize("right", [42, 72], ids=["body", "tubes"])
@pytest.mark.parametrize(("box_group", "point_group"), [(0, 0), (None, None), (None, 3), (3, "3")])
def test_the_degree_does_not_depend_on_boxes_or_group_ids(read, right, box_group, point_group):
    typed = ("head1", "Head_2", "TAIL-1", " Tail 2")
    objects, faults = read(box(21, 25, right, 35, box_group), *points(POINTS, point_group, typed))
    assert germination_degrees(objects.keypoints).tolist() == [150] and not faults


@pytest.mark.parametrize("groups", [(1, 2), (None, None)])
def test_a_group_id_beats_the_box_that_a_tail_ends_in(read, groups):
    boxes = box(18, 25, 42, 35, groups[0]), box(65, 25, 80, 35, groups[1], "Ng")
    objects, faults = read(*boxes, *points(group=1))
    assert objects.keypoints[0].tolist() == POINTS
    assert np.isnan(objects.keypoints[1]).all() and not faults


def test_a_point_in_two_boxes_is_reported_and_goes_to_neither(read):
    objects, faults = read(box(18, 25, 72, 35), box(60, 20, 90, 40), *points())
    assert np.isnan(objects.keypoints[:, 3]).all()
    assert "Tail2 at (70, 30) lies in 2 boxes" in faults[0]


def test_a_stray_tail_that_two_spores_lack_goes_to_neither(read):
    second = box(18, 55, 42, 65), *points([[20, 60], [40, 60], [20, 60]])
    objects, faults = read(box(18, 25, 42, 35), *points(), *second)
    assert np.isnan(objects.keypoints[:, 3]).all() and "lies in no box" in faults[0]


def test_two_spores_with_one_group_id_are_not_merged(read):
    lower = (np.array(POINTS) + np.array([0, 30])).tolist()
    shapes = box(18, 25, 72, 35, 1), box(18, 55, 72, 65, 1), *points(group=1), *points(lower, 1)
    assert read(*shapes)[0].keypoints.tolist() == [POINTS, lower]


def test_a_repeated_point_is_reported(read):
    objects, faults = read(box(18, 25, 72, 35, 1), *points(group=1), *points([[22, 31]], 1))
    assert np.isnan(objects.keypoints[0, 0]).all() and "has 2 Head1 points" in faults[0]


@pytest.mark.parametrize("count", [2, 3])
def test_missing_points_give_a_blank_degree_and_a_fault(read, count):
    objects, faults = read(box(18, 25, 72, 35, 1), *points(POINTS[:count], 1))
    assert np.isnan(germination_degrees(objects.keypoints)).all()
    assert "a.json" in faults[0] and "points are missing" in faults[0]


def test_an_ungerminated_spore_needs_only_heads(read):
    assert not read(box(18, 25, 42, 35, 1, "Ng"), *points(POINTS[:2], 1))[1]


def test_bad_boxes_name_their_file(read):
    shapes = box(5, 5, 5, 9), box(90, -4, 120, 10), box(200, 1, 210, 9), *[box(1, 1, 9, 9)] * 2
    objects, faults = read(*shapes)
    assert objects.boxes.tolist() == [[90, 0, 100, 10], [1, 1, 9, 9]]
    for fault, words in zip(faults, ("dropped", "clipped", "twice"), strict=True):
        assert "a.json" in fault and words in fault


@pytest.fixture
def predicted(tmp_path, picture):
    objects = Objects([[18.123, 25, 42, 35]], [1], np.array([[0.1, 0.9]]), np.array([POINTS]) / 3)
    image = picture("in/Prøve 1/孢子.png")
    field = Field(
        "Prøve 1/孢子.png", ImageRef(image), 100, 80, ("Ng", "Ag", "debris"), objects, "predicted"
    )
    write_labelme(field, tmp_path / "out/labels/x.json")
    return field, tmp_path / "out/labels/x.json"


def test_predictions_keep_their_name_classes_and_origin(predicted):
    field, path = predicted
    for given in (path, path.parent):
        (again,) = read_labels(given).fields
        assert (again.name, again.path, again.classes) == (field.name, field.path, field.classes)
        assert again.origin == "predicted"
        assert np.allclose(again.objects.keypoints, field.objects.keypoints, atol=0.01)
    assert read_image(path.parent / json.loads(path.read_bytes())["imagePath"]).shape == (
        80,
        100,
        3,
    )


@pytest.mark.parametrize(
    ("edit", "untouched"),
    [
        (
            lambda content: [each.update(description="", mask=None) for each in content["shapes"]],
            True,
        ),
        (lambda content: content["flags"].update(reviewed=True), False),
        (lambda content: content["shapes"][0].update(label="Ng"), False),
        (lambda content: content["shapes"][1].update(points=[[9, 9]]), False),
        (lambda content: content["shapes"].clear(), False),
    ],
)
def test_only_an_edit_or_the_tick_box_makes_a_prediction_manual(predicted, edit, untouched):
    _, path = predicted
    content = json.loads(path.read_bytes())
    edit(content)
    path.write_text(json.dumps(content, indent=2))
    assert is_untouched_prediction(path) == untouched
    assert read_labels(path).fields[0].origin == ("predicted" if untouched else "labelled")


def test_labels_can_be_counted_after_their_image_is_gone(predicted):
    field, path = predicted
    field.path.unlink()
    with pytest.raises(UserError, match=r"cannot find its image, 孢子\.png"):
        read_labels(path.parent)
    assert read_labels(path.parent, need_images=False).fields[0].width == 100


def test_a_stored_name_cannot_lead_out_of_a_folder(tmp_path, read):
    read(mmspore={"name": "../../a.png"})
    assert read_labels(tmp_path).fields[0].name == "a.png"
