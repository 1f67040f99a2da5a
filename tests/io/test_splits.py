import shutil

import pytest

from mmspore.errors import UserError
from mmspore.io.labels import read_labels
from mmspore.io.labels.originals import original_of
from mmspore.io.labels.splits import split_fields


@pytest.fixture
def split(tmp_path):
    def split(saved_at=None, **options):
        splits = split_fields(read_labels(tmp_path), saved_at, **options)
        return {name: {field.name for field in fields} for name, fields in splits.items()}

    return split


def sizes(splits):
    return {name: len(members) for name, members in splits.items()}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("train/P1_JPG.rf.0a.jpg", "valid/P1_JPG.rf.9f.jpg", True),
        ("a.png", "a_aug_3.jpg", True),
        ("x/a.png", "x/augmented/a_rot90_hflip.png", True),
        ("a.png", "a - Copy.png", True),
        ("x/a.png", "y/a.png", False),
        ("a (1).png", "a (2).png", False),
        ("root_rot_90.png", "root_rot_91.png", False),
        ("plate_bright_01.png", "plate_bright_02.png", False),
    ],
)
def test_originals(first, second, same):
    assert (original_of(first) == original_of(second)) == same


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (2, {"train": 1, "val": 1}),
        (5, {"train": 4, "val": 1}),
        (10, {"train": 8, "val": 1, "test": 1}),
        (40, {"train": 32, "val": 4, "test": 4}),
    ],
)
def test_proportions(yolo_images, split, count, expected):
    yolo_images(*(f"IMG_{i:03d}.png" for i in range(count)))
    assert sizes(split()) == expected


def test_the_seed_fixes_the_split(yolo_images, split):
    yolo_images(*(f"{i}.png" for i in range(20)))
    assert split() == split() != split(seed=1)


def test_one_original_cannot_be_split(yolo_images, split):
    yolo_images("a.png", "a_flip.png")
    with pytest.raises(UserError, match="none can be held out"):
        split()


@pytest.mark.parametrize(
    ("pattern", "group_by"),
    [
        ("s{}_png.rf.{}.png", None),
        ("s{}_aug{}.png", "image"),
        ("s{}/{}.png", None),
        ("s{}_field{}.png", None),
        ("s{}/day{}/a.png", "1"),
        ("s{}/x{}.png", "folder"),
        ("s{}x{}y.png", r"s(\d)"),
        ("s{}x{}y.png", "Plate"),
    ],
)
def test_groups_stay_together(yolo_images, text, split, pattern, group_by):
    names = {pattern.format(slide, field): slide for slide in range(10) for field in range(3)}
    yolo_images(*names)
    sheet = text("s.csv", "image,plate\n" + "".join(f"{n},p{s}\n" for n, s in names.items()))
    splits = split(group_by=group_by, sheet=sheet)
    assert sizes(splits) == {"train": 24, "val": 3, "test": 3}
    assert sizes({s: {names[n] for n in part} for s, part in splits.items()}) == {
        "train": 8,
        "val": 1,
        "test": 1,
    }


def test_a_sheet_may_list_unlabelled_images_but_not_leave_a_group_blank(
    yolo_images, picture, text, split
):
    yolo_images("a.png", "b.png"), picture("c.png")
    sheet = text("s.csv", "image,plate\na.png,1\nb.png,2\nc.png,3")
    assert sizes(split(group_by="plate", sheet=sheet)) == {"train": 1, "val": 1}
    with pytest.raises(UserError, match=r"plate is blank for b\.png"):
        split(group_by="plate", sheet=text("s.csv", "image,plate\na.png,1\nb.png,"))


def test_a_grouping_that_fits_nothing_is_refused(yolo_images, split):
    yolo_images("a.png", "b.png")
    with pytest.raises(UserError, match=r"does not match a\.png"):
        split(group_by="plate")


def test_the_saved_split_stays_put_as_images_are_added(tmp_path, yolo_images, split):
    saved_at = tmp_path / ".work" / "split.json"
    yolo_images(*(f"{i}.png" for i in range(10)))
    before = split(saved_at)
    (held_out,) = before["val"]
    yolo_images(*(f"{i}.png" for i in range(10, 30)), copy := held_out.replace(".", "_flip."))
    after = split(saved_at)
    assert all(before[name] <= after[name] for name in before)
    assert copy in after["val"] and sizes(after) == {"train": 24, "val": 4, "test": 3}
    with pytest.raises(UserError, match="another grouping or seed"):
        split(saved_at, group_by="folder")


def test_val_is_held_out_of_a_declared_train(yolo_images, split):
    yolo_images("test/t.png", *(f"train/{i}_png.rf.{j}.png" for i in range(5) for j in range(2)))
    splits = split()
    assert sizes(splits) == {"train": 8, "val": 2, "test": 1}
    assert len(set(map(original_of, splits["val"]))) == 1


def test_data_declared_as_val_is_never_trained_on(yolo_images, split):
    yolo_images("valid/a.png", "valid/b.png")
    assert sizes(split()) == {"val": 2}


def test_a_folder_called_test_among_others_is_no_split(tmp_path, yolo_images):
    yolo_images("test/a.png", "monday/b.png")
    assert not read_labels(tmp_path).splits


def test_declared_leaks_are_reported_and_left_out_of_training(tmp_path, yolo_images, split):
    leaks = ["train/P_png.rf.1.png", "train/b_flip.png", "train/renamed.png"]
    yolo_images(*leaks, "train/1.png", "val/1.png", "val/P_png.rf.2.png", "val/b.png", "val/c.png")
    shutil.copy(tmp_path / "val/c.png", tmp_path / "train/renamed.png")
    faults = read_labels(tmp_path).faults
    assert [fault.partition(": a leak")[0] for fault in faults] == [
        str(tmp_path / n) for n in leaks
    ]
    assert split()["train"] == {"train/1.png"} and len(split()["val"]) == 4


def test_one_folder_given_as_train_and_val_is_split(tmp_path, yolo_images, text, split):
    yolo_images(*(f"all/{i}.png" for i in range(10)))
    text("data.yaml", "train: all\nval: all\nnames: [spore]")
    assert "val lists images of train" in read_labels(tmp_path).faults[0]
    assert sizes(split()) == {"train": 9, "val": 1}
