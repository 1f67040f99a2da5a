import logging

import numpy as np
import pytest

from mmspore.errors import UserError
from mmspore.io.labels import read_labels

ROW = "0 0.5 0.5 0.2 0.5\n"
BOX = [[40, 20, 60, 60]]


def labelme(image, *labels):
    shapes = [
        dict(label=label, shape_type="rectangle", points=[[40 + 3 * i, 20], [60, 60]])
        for i, label in enumerate(labels)
    ]
    return dict(imagePath=image, shapes=shapes)


def voc(filename, name="spore"):
    return (
        f"<annotation><filename>{filename}</filename><object><name>{name}</name><bndbox><xmin>40"
        "</xmin><ymin>20.0</ymin><xmax>60</xmax><ymax>60</ymax></bndbox></object></annotation>"
    )


def coco(filename, categories=({"id": 1, "name": "spore"},), **entry):
    return dict(
        images=[dict(id=7, file_name=filename, width=100, height=80)],
        annotations=[dict(image_id=7, category_id=1, bbox=[40, 20, 20, 40]) | entry],
        categories=categories,
    )


def class_names(field):
    return [field.classes[label] for label in field.objects.labels]


def split_names(labelled):
    return {split: [field.name for field in fields] for split, fields in labelled.splits.items()}


@pytest.mark.parametrize(
    ("suffix", "content"),
    [(".txt", ROW), (".xml", voc("renamed.png")), (".json", labelme("a.1.png", "spore"))],
)
@pytest.mark.parametrize(
    ("image", "label", "given"),
    [
        ("set", "set", "set"),
        ("set/images", "set/labels", "set"),
        ("set/images", "set/labels", "set/images"),
        ("set/images/x", "set/labels/x", "set/labels/x"),
        ("set/JPEGImages", "set/Annotations", "set/Annotations"),
        ("set/photos", "set/marked", "set"),
        ("set/photos", "set/marked", "set/marked"),
        ("set", "set", "set/a.1{}"),
        ("set/images", "set/labels", "set/images/a.1.png"),
    ],
)
def test_layouts(tmp_path, picture, text, suffix, content, image, label, given):
    path = picture(f"{image}/a.1.png")
    text(f"{label}/a.1{suffix}", content), text(f"{label}/classes.txt", "spore")
    labelled = read_labels(tmp_path / given.format(suffix))
    (field,) = labelled.fields
    assert (field.path, field.width, field.height, field.classes) == (path, 100, 80, ("spore",))
    assert np.allclose(field.objects.boxes, BOX)
    assert not (labelled.faults or labelled.unlabelled or labelled.splits)


def test_images_in_a_folder_named_by_the_caller(tmp_path, picture, text):
    picture("far/away/x/a.png"), text("here/own/a.xml", voc("a.png"))
    (field,) = read_labels(tmp_path / "here/own", images=[tmp_path / "far/away"]).fields
    assert field.name == "x/a.png"


def test_a_label_never_takes_a_namesake_from_another_folder(tmp_path, picture, text):
    picture("images/p1/b.png"), picture("images/p2/a.png"), text("classes.txt", "spore")
    text("labels/p1/a.txt", ROW), text("labels/p1/b.txt", ROW)
    labelled = read_labels(tmp_path)
    assert [field.name for field in labelled.fields] == ["images/p1/b.png"]
    assert "a.txt: cannot find its image" in labelled.faults[0]


def test_a_label_that_fits_two_images_is_reported(tmp_path, picture, yolo_images):
    yolo_images("a.png", "b.png"), picture("a.jpg")
    labelled = read_labels(tmp_path)
    assert len(labelled.fields) == 1 and "cannot tell whether" in labelled.faults[0]


def test_spellings_of_a_class_are_one(tmp_path, picture, text):
    picture("a.png"), text("a.json", labelme("a.png", "Ng", "Ag", "ag", " AG ", "Ag"))
    (field,) = read_labels(tmp_path).fields
    assert field.classes == ("Ag", "Ng") and field.objects.labels.tolist() == [1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "lists"),
    [("classes.txt", ("Ag\nNg", "ng\nag")), ("data.yaml", ("names: [Ag, Ng]", "names: [ng, ag]"))],
)
def test_splits_that_number_classes_differently_match_by_name(tmp_path, picture, text, name, lists):
    for split, listed in zip(("train", "test"), lists, strict=True):
        picture(f"{split}/a.png"), text(f"{split}/a.txt", ROW), text(f"{split}/{name}", listed)
    splits = read_labels(tmp_path).splits
    assert class_names(splits["train"][0]) + class_names(splits["test"][0]) == ["Ag", "Ng"]


def test_an_empty_file_is_a_field_and_no_file_is_unlabelled(tmp_path, picture, text, caplog):
    picture("a.png"), text("a.txt", "\n"), text("classes.txt", "spore")
    unlabelled = picture("b.png")
    with caplog.at_level(logging.INFO):
        labelled = read_labels(tmp_path)
    assert [len(field.objects) for field in labelled.fields] == [0]
    assert labelled.unlabelled == (unlabelled,) and "1 unlabelled" in caplog.text


def test_other_files_are_passed_over(tmp_path, text, yolo_images):
    yolo_images("a.png")
    text("README.txt", "2 plates"), text("a_meta.xml", "<Data/>"), text("truth.json", [1])
    text("labels.cache", "never read"), text("._a.txt", "\0"), text("camera.yaml", "a: [")
    assert not read_labels(tmp_path).faults


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "0 0.5 0.5 0.2", "line 1: 4 numbers"),
        ("a.txt", ROW + "3 0.5 0.5 0.2 0.2", "line 2: class 3"),
        ("a.txt", "0 50 40 20 40", "not pixels"),
        ("a.txt", "0 nan 0.5 0.2 0.2", "not a number"),
        ("a.json", '{"shapes": [', "not valid JSON"),
        ("a.json", "[" * 1_000_000, "nested too deeply"),
        ("a.xml", "<annotation>" + "<a>" * 1_000_000, "nested too deeply"),
        ("data.yaml", "names: " + "[" * 100_000, "nested too deeply"),
        ("a.json", {"shapes": [{"label": "x"}]}, "'points' is missing"),
        ("a.json", labelme("a.png", None), "no class name"),
        ("a.json", coco("a.png", category_id=5), "category 5"),
        ("a.xml", "<annotation>", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x "y">]>' + voc("a.png", "&x;"), "EntitiesForbidden"),
        ("data.yaml", "names: [a", "not valid YAML"),
        ("data.yaml", "names: [[a, b]]", "list of class names"),
        ("data.yaml", "names: [a]\n" + "#" * 10**6, "past the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_itself_and_the_cause(tmp_path, picture, text, name, content, cause):
    picture("a.png"), text("classes.txt", "spore"), text(name, content)
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_labels(tmp_path)


def test_a_bad_file_does_not_hide_the_others(tmp_path, text, yolo_images):
    yolo_images("a.png", "b.png", "c.png")
    bad = {text("a.txt", "zero"), text("b.png", "not a picture")}
    labelled = read_labels(tmp_path)
    assert [field.name for field in labelled.fields] == ["c.png"]
    assert set(labelled.skipped) == bad and len(labelled.faults) == 2


def test_a_folder_without_labels_is_refused(tmp_path, picture):
    picture("a.png")
    with pytest.raises(UserError, match=r"no Labelme, .* labels found"):
        read_labels(tmp_path)


def test_darklabel_twins_count_once(tmp_path, picture, text):
    picture("a.png"), text("a.txt", ROW), text("a.xml", voc("a.png", "G"))
    labelled = read_labels(tmp_path)
    assert class_names(labelled.fields[0]) == ["G"] and not labelled.faults


def test_earlier_results_count_only_without_other_labels(tmp_path, picture, text):
    picture("a.png"), picture("b.png"), text("out/run.json", {})
    text("out/labels/b.json", labelme("../../b.png", "Ag"))
    assert [field.name for field in read_labels(tmp_path).fields] == ["b.png"]
    text("own.json", coco("a.png"))
    assert [field.name for field in read_labels(tmp_path).fields] == ["a.png"]


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff0\t0.5 0.5  0.2 0.5 \r\n\r\n",
        "0 0,5 0,5 0,2 0,5",
        "0.0,0.5,0.5,0.2,0.5",
        "0, 0.5, 0.5, 0.2, 0.5",
        "0 0.5 0.5 0.2 0.5 0.93",
        "0 0.4 0.25 0.6 0.5 0.5 0.75",
    ],
)
def test_yolo_rows(tmp_path, picture, text, row):
    picture("a.png"), text("a.txt", row)
    assert np.allclose(read_labels(tmp_path).fields[0].objects.boxes, BOX)


@pytest.mark.parametrize(
    "paths",
    [
        "train: ../fit/images\nval: ../check/images\ntest: ../test/images",
        "path: /home/gone\ntrain: [fit/images]\nval: check/images\ntest:",
        "train: C:\\data\\set\\fit\\images\nval: .\\check\\images",
        "train: fit.txt\nval: check/images/b.png",
    ],
)
def test_yolo_paths(tmp_path, picture, text, paths):
    for name in ("fit/{}/a", "check/{}/b"):
        picture(name.format("images") + ".png"), text(name.format("labels") + ".txt", ROW)
    text("fit.txt", "/content/fit/images/a.png\n")
    description = text("data.yaml", f"{paths}\nnames:\n  1: yes\n  0: no\n")
    for given in (tmp_path, description):
        labelled = read_labels(given)
        assert split_names(labelled) == {
            "train": ["fit/images/a.png"],
            "val": ["check/images/b.png"],
        }
        assert labelled.classes == ("no", "yes") and not labelled.faults


def test_a_data_yaml_kept_away_from_its_data(tmp_path, picture, text):
    picture("set/images/train/a.png"), text("set/labels/train/a.txt", ROW)
    description = text("configs/own.yaml", "path: ../set\ntrain: images/train\nnames: [spore]")
    assert class_names(read_labels(description).splits["train"][0]) == ["spore"]


def test_darknet_lists(tmp_path, text, yolo_images):
    yolo_images("obj/a.png", "obj/b.png")
    text("train.txt", "data/obj/a.png"), text("valid.txt", "data/obj/b.png")
    assert split_names(read_labels(tmp_path)) == {"train": ["obj/a.png"], "val": ["obj/b.png"]}


def test_voc_image_sets(tmp_path, picture, text):
    for stem in "abc":
        picture(f"JPEGImages/{stem}.jpg"), text(f"Annotations/{stem}.xml", voc(f"{stem}.jpg"))
    for name, stems in dict(trainval="a\r\nb\r\n", val="b", test="c", spore_val="a 1").items():
        text(f"ImageSets/Main/{name}.txt", stems)
    stems = {
        split: [f.path.stem for f in part] for split, part in read_labels(tmp_path).splits.items()
    }
    assert stems == {"train": ["a"], "val": ["b"], "test": ["c"]}


@pytest.mark.parametrize(
    ("image", "label", "val"),
    [
        ("{}/1.png", "{}/_annotations.coco.json", "valid"),
        ("{}2017/1.png", "annotations/instances_{}2017.json", "val"),
        ("images/{}/1.png", "{}.json", "val"),
    ],
)
def test_coco_layouts(tmp_path, picture, text, image, label, val):
    categories = [dict(id=0, name="project"), dict(id=1, name="spore", supercategory="project")]
    paths = [picture(image.format(split)) for split in ("train", val)]
    files = [text(label.format(split), coco("1.png", categories)) for split in ("train", val)]
    labelled = read_labels(tmp_path)
    assert [labelled.splits[split][0].path for split in ("train", "val")] == paths
    assert labelled.classes == ("spore",) and not labelled.faults
    alone = read_labels(files[1]).splits
    assert list(alone) == ["val"] and alone["val"][0].path == paths[1]


@pytest.mark.parametrize(("crowd", "boxes"), [(1, 0), ("0", 1)])
def test_coco_crowd_regions_are_not_spores(picture, text, crowd, boxes):
    picture("a.png")
    labelled = read_labels(text("a.json", coco("a.png", iscrowd=crowd)))
    assert (len(labelled.fields[0].objects), len(labelled.faults)) == (boxes, 1 - boxes)


def test_coco_points_go_by_name_and_polygons_are_kept(picture, text):
    category = dict(id=1, name="Ag", keypoints=["head1", "tail1", "head2", "tail2"])
    keypoints, polygon = [1, 2, 2, 3, 4, 1, 5, 6, 2, 0, 0, 0], [40, 20, 60, 30, 50, 60]
    picture("a.png")
    content = coco("a.png", [category], keypoints=keypoints, segmentation=[polygon], bbox=None)
    labelled = read_labels(text("my_test.json", content))
    objects = labelled.fields[0].objects
    np.testing.assert_equal(objects.keypoints[0], [[1, 2], [5, 6], [3, 4], [np.nan, np.nan]])
    assert objects.boxes.tolist() == BOX and objects.contours[0].ravel().tolist() == polygon
    assert not labelled.splits


@pytest.mark.parametrize(
    ("name", "fields", "splits", "unlabelled", "faults"),
    [
        ("maize-pollen", 1075, {"train": 1000, "val": 75}, 50, 0),
        ("maize-pollen/valid", 75, {"val": 75}, 0, 0),
        ("magnaporthe", 89, {"train": 81, "val": 8}, 0, 0),
        ("fusarium-conidia", 13, {"val": 13}, 0, 0),
        ("bccd", 26, {}, 0, 3),
    ],
)
def test_public_sets(real_data, name, fields, splits, unlabelled, faults):
    labelled = read_labels(real_data / name)
    assert {split: len(part) for split, part in labelled.splits.items()} == splits
    counts = len(labelled.fields), len(labelled.unlabelled), len(labelled.faults)
    assert counts == (fields, unlabelled, faults)
