import numpy as np
import pytest

from mmspore.cli.main import main
from mmspore.io.images import write_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.splits import split_fields


@pytest.fixture
def data(tmp_path):
    for index in range(10):
        noise = np.random.default_rng(index).integers(256, size=(80, 100, 3), dtype="uint8")
        write_image(tmp_path / "data" / f"{index}.jpg", noise)
        (tmp_path / "data" / f"{index}.txt").write_text("0 .5 .5 .2 .2\n1 .2 .2 .1 .1\n")
    (tmp_path / "data" / "classes.txt").write_text("G\nNG\n")
    return tmp_path / "data"


def dataset(*words):
    return main(["dataset", *map(str, words)])


def names(splits):
    return {split: [field.path.name for field in fields] for split, fields in splits.items()}


def test_check_counts_a_clean_set(data, capsys):
    assert dataset("check", data) == 0
    assert "all 10 20 10 10" in " ".join(capsys.readouterr().out.split())


def test_check_lists_faults_and_decodes_images(data, capsys):
    (data / "1.txt").write_text("0 .5 .5 0 .2\n")
    (data / "2.jpg").write_bytes((data / "2.jpg").read_bytes()[:3000])
    (data / "3.txt").unlink()
    assert dataset("check", data) == 1
    lines = capsys.readouterr().out.splitlines()
    assert "1.txt" in lines[0] and "2.jpg: cannot read it (damaged" in lines[1]
    assert "3.jpg: unlabelled" in lines[2] and lines[-1].endswith("1 unlabelled, 2 faults")


@pytest.mark.parametrize("to", ["labelme", "coco", "yolo", "voc"])
def test_convert_invents_no_split(data, tmp_path, to):
    assert dataset("convert", data, "--to", to, "--out", tmp_path / "out") == 0
    copy = read_labels(tmp_path / "out")
    assert (copy.format, len(copy.fields), copy.splits, copy.faults) == (to, 10, {}, ())


def test_convert_spares_the_users_files(data, tmp_path, capsys):
    before = sorted(data.rglob("*"))
    for out in (data, data / "copy", tmp_path, data / "0.jpg"):
        assert dataset("convert", data, "--to", "yolo", "--out", out) == 2
        assert str(out) in capsys.readouterr().err
    assert sorted(data.rglob("*")) == before


def test_a_saved_split_is_declared_from_then_on(data, tmp_path):
    work = tmp_path / "work.json"
    earlier = names(split_fields(read_labels(data), work))
    assert dataset("split", data, "--seed", 3) == 0
    labelled = read_labels(data)
    assert [len(part) for part in labelled.splits.values()] == [8, 1, 1]
    assert earlier != names(labelled.splits) == names(split_fields(labelled, work))
    assert dataset("split", data, "--seed", 4) == 2


def test_split_to_a_copy_leaves_the_data_alone(data, tmp_path):
    assert dataset("split", data, "--out", tmp_path / "out") == 0
    assert [len(part) for part in read_labels(tmp_path / "out").splits.values()] == [8, 1, 1]
    assert not read_labels(data).splits
