import json

import cv2
import numpy as np
import pandas as pd
import pytest

from mmspore.cli.main import main
from mmspore.io.images import read_image, write_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.splits import split_fields


def write_source(folder, names, side=120):
    """Each image's spores have a radius of their own, which tells where a blended one is from."""
    for index, name in enumerate(names):
        image = np.random.default_rng(index).integers(170, 174, (side, side, 3), dtype="uint8")
        radius, rows = 4 + index, ""
        for label, at in enumerate((30, 90)):
            cv2.circle(image, (at, at), radius, (60, 60, 60), cv2.FILLED)
            rows += f"{label} {at / side} {at / side} {2 * radius / side} {2 * radius / side}\n"
        write_image(folder / f"{name}.png", image)
        (folder / f"{name}.txt").write_text(rows)
    (folder / "classes.txt").write_text("G\nNG\n")
    return folder


def radii(splits):
    return {
        split: {round((box[2] - box[0]) / 2) for field in fields for box in field.objects.boxes}
        for split, fields in splits.items()
    }


def blend(data, out, *words):
    return main(["simulate", "blend", "--data", str(data), "--out", str(out), *map(str, words)])


QUICK = ("--images", 10, "--no-realism")


def test_each_split_is_blended_from_the_same_split_of_the_source(tmp_path):
    data = write_source(tmp_path / "data", range(8))
    assert blend(data, tmp_path / "out", *QUICK) == 0
    blended, real = read_labels(tmp_path / "out"), radii(split_fields(read_labels(data), None))
    assert {split: len(part) for split, part in blended.splits.items()} == dict(
        train=8, val=1, test=1
    )
    assert radii(blended.splits) == real
    assert {field.origin for field in blended.fields} == {"simulated"}
    assert not (blended.faults or blended.unlabelled)


def test_real_validation_images_feed_neither_training_nor_its_validation(tmp_path):
    data = write_source(tmp_path / "data", ["valid/v", *(f"train/{i}" for i in range(6))])
    assert blend(data, tmp_path / "out", *QUICK, "--originals", 3) == 0
    found = radii(read_labels(tmp_path / "out").splits)
    assert found["test"] == {4} and len(found["train"] | found["val"] - {4}) == 3
    assert 4 not in found["train"] and found["train"].isdisjoint(found["val"])


def test_the_papers_split_shares_sources_but_spares_real_validation_images(tmp_path):
    data = write_source(tmp_path / "data", ["valid/v", "train/a"])
    assert blend(data, tmp_path / "out", *QUICK, "--paper-split") == 0
    assert radii(read_labels(tmp_path / "out").splits) == dict(train={5}, val={5}, test={5})


def test_a_given_background_is_used_and_a_stopped_run_is_finished(tmp_path):
    data, out = write_source(tmp_path / "data", range(3)), tmp_path / "out"
    write_image(tmp_path / "empty.png", np.full((150, 200, 3), (200, 150, 100), np.uint8))
    options = (*QUICK, "--background", tmp_path / "empty.png")
    assert blend(data, out, *options) == 0
    path = out / "train" / "blend_00003.jpg"
    assert np.median(read_image(path), axis=(0, 1)) == pytest.approx((200, 150, 100), abs=2)
    before = path.read_bytes()
    path.unlink()
    assert blend(data, out, *options) == 0 and path.read_bytes() == before
    assert blend(data, out, *options, "--seed", 1) == 2


def test_scores_and_the_panel_are_written(tmp_path, capsys):
    data, out = write_source(tmp_path / "data", range(3), side=680), tmp_path / "out"
    assert main(["simulate", "blend", str(data), "--images", "3", "--out", str(out)]) == 0
    table = pd.read_csv(out / "realism.csv")
    assert table["set"].tolist() == ["real"] * 2 + ["synthetic"] * 2
    assert np.isfinite(table[["niqe", "brisque"]]).all(axis=None)
    assert "49 patches of 1 held-out real images" in capsys.readouterr().out
    assert read_image(out / "plots" / "panel.png").shape[1] > 4 * 680
    assert len(json.loads((out / "run.json").read_bytes())["sources"]["train"]) == 2


@pytest.mark.parametrize(
    ("names", "out", "words", "cause"),
    [
        (["val/a", "val/b"], "out", (), "never blended for training"),
        ("ab", "data/out", (), "lies inside"),
        ("ab", ".", (), "not an empty folder"),
        ("ab", "out", ("--originals", 9), "only 1"),
        ("ab", "out", ("--spores", "9-3"), "LOW <= HIGH"),
        ("ab", "out", ("--images", 0), "at least 1"),
    ],
)
def test_refusals(tmp_path, capsys, names, out, words, cause):
    assert blend(write_source(tmp_path / "data", names), tmp_path / out, *words) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()
