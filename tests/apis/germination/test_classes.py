"""A class is germinated, ungerminated or not a spore, and is never guessed."""

import json

import pandas as pd
import pytest


def relabel(path, names):
    content = json.loads(path.read_bytes())
    bodies = [shape for shape in content["shapes"] if shape["shape_type"] == "rectangle"]
    for shape, name in zip(bodies, names, strict=True):
        shape["label"] = name
    path.write_text(json.dumps(content))


def count(lab, labels, *options):
    out = lab.folder / "counted"
    if lab.command(labels, "--from-labels", "--tables-only", "--out", out, *options):
        return None
    return pd.read_csv(out / "images.csv").loc[0, ["spores", "germinated"]].tolist()


@pytest.mark.parametrize(
    ("name", "options", "counted"),
    [
        ("debris", (), [3, 1]),
        ("Air bubble", (), [3, 1]),
        ("Germinated", (), [4, 2]),
        ("swollen", (), None),
        ("swollen", ("--germinated", "Ag"), None),
        ("swollen", ("--germinated", "swollen"), [4, 2]),
        ("swollen", ("--ungerminated", "swollen"), [4, 1]),
        ("swollen", ("--ignore", "swollen"), [3, 1]),
    ],
)
def test_a_box_counts_as_its_name_says(lab, name, options, counted):
    lab.add("a.png", 2, 4, labels=True)
    relabel(lab.images / "a.json", ["Ag", name, "Ng", "Ng"])
    assert count(lab, lab.images, *options) == counted


def test_boxes_renamed_in_a_result_count_as_their_names_say(lab):
    lab.add("a.png", 2, 5)
    lab.measure()
    relabel(lab.out / "labels/a.json", ["Ag", "Germinated", "Ng", "Ng", "debris"])
    assert count(lab, lab.out / "labels") == [4, 2]
    relabel(lab.out / "labels/a.json", ["Ag", "swollen", "Ng", "Ng", "Ng"])
    assert count(lab, lab.out / "labels") is None and "swollen" in lab.printed
