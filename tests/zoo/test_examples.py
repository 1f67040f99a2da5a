"""`germling` with a user's examples, from the command to the tables, on simulated fields."""

from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate
from mmspore.cli.main import main
from mmspore.errors import UserError
from mmspore.io.images import read_image, write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Objects

EXAMPLES = dict(examples="examples.json", tables_only=True)


@pytest.fixture
def fields(tmp_path, monkeypatch):
    """Three fields, and a file in which three bodies of the first are boxed."""
    monkeypatch.chdir(tmp_path)
    options = dict(size=(448, 352), spores=12, rate=60, diameter=24, optics="bright")
    fields = simulate("botrytis", "in", images=3, seed=701, boxes="body", **options)
    whole = fields[0].objects[(fields[0].objects.boxes[:, :2] > 5).all(axis=1)]
    boxed = replace(fields[0], classes=("spore",), objects=Objects(whole.boxes[:3], [0] * 3))
    write_labelme(boxed, Path("examples.json"))
    return fields


def test_a_few_boxes_give_counts_calls_and_tubes(fields):
    found = germination(["in"], "out", "germling", **EXAMPLES)
    true = germination(["in"], "true", from_labels=True, tables_only=True).treatments.iloc[0]
    row = found.treatments.iloc[0]
    assert row.spores == pytest.approx(true.spores, rel=0.1)
    assert row.rate == pytest.approx(true.rate, abs=12)
    assert row.traced_degree == pytest.approx(true.traced_degree, rel=0.2)
    grown = found.spores.query("germinated == 1")
    assert (grown.tips >= grown.tubes).all() and (grown.body_width <= grown.body_length).all()


def test_an_image_at_another_magnification_is_measured_at_its_own(fields):
    twice = cv2.resize(cv2.flip(read_image(fields[1].image), 1), None, fx=2.5, fy=2.5)
    write_image(Path("in/z.png"), twice)
    images = germination(["in"], "out", "germling", skip_blurred=False, **EXAMPLES).images
    assert images.spores[3] == pytest.approx(images.spores[1], abs=1)
    assert images.diameter_px[3] == pytest.approx(2.5 * images.diameter_px[1], rel=0.25)


def test_other_examples_measure_again(fields):
    first = germination(["in"], "out", "germling", **EXAMPLES).images
    write_labelme(replace(fields[1], objects=fields[1].objects[:5]), Path("examples.json"))
    second = germination(["in"], "out", "germling", **EXAMPLES).images
    assert first.diameter_px[0] != second.diameter_px[0]


def test_examples_are_asked_for_and_go_with_a_germling_model(fields, capsys):
    assert main(["germination", "in", "--model", "germling", "--out", "out"]) == 2
    assert "--examples" in capsys.readouterr().err
    with pytest.raises(UserError, match="goes with --model germling"):
        germination(["in"], "out", "pollen", **EXAMPLES)
    write_labelme(replace(fields[0], objects=fields[0].objects[:0]), Path("examples.json"))
    with pytest.raises(UserError, match="--examples"):
        germination(["in"], "out", "germling", **EXAMPLES)
