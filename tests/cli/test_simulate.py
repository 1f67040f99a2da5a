import json

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.simulate import simulate, simulate_assay
from mmspore.cli.main import main
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.records.geometry import germination_degrees
from mmspore.simulation.assays import AssayDesign
from mmspore.simulation.sets import random_field
from mmspore.simulation.settings import FieldSettings, stream
from mmspore.simulation.species import SPECIES

SMALL = ["--size", "256x192"]


def run(kind, out, *options):
    return main(["simulate", kind, "--out", str(out), *SMALL, *options])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("kind", "classes"),
    [
        ("fusarium", {"Ag", "Ng"}),
        ("botrytis", {"G", "NG"}),
        ("germlings", {"germinated", "ungerminated"}),
        ("stems", {"small", "big", "in", "out"}),
    ],
)
def test_a_set_reads_back_as_simulated(tmp_path, kind, classes):
    assert run(kind, tmp_path / "Prøve 孢子", "--images", "2") == 0
    labelled = read_labels(tmp_path / "Prøve 孢子")
    assert (set(labelled.classes), labelled.faults, labelled.unlabelled) == (classes, (), ())
    assert [field.origin for field in labelled.fields] == ["simulated"] * 2
    assert read_image(labelled.fields[0].path).shape == (192, 256, 3)
    assert (labelled.fields[0].objects.contours is not None) == (kind != "botrytis")
    assert (labelled.fields[0].objects.tubes is not None) == (kind != "stems")


def test_label_files_hold_the_exact_truth(tmp_path):
    options = {"size": (256, 192), "spores": 8}
    written = simulate("fusarium", tmp_path, images=2, seed=5, **options)[1].objects
    drawn = random_field(stream(5, 1), FieldSettings.of(SPECIES["fusarium"], **options)).objects
    assert written.labels.tolist() == drawn.labels.tolist()
    assert written.boxes == pytest.approx(drawn.boxes, abs=0.01)
    assert written.keypoints == pytest.approx(drawn.keypoints, abs=0.01, nan_ok=True)
    assert written.tubes.lengths == pytest.approx(drawn.tubes.lengths, abs=0.2)
    assert written.contours.points == pytest.approx(drawn.contours.points, abs=0.01)


@pytest.mark.parametrize("kind", ["fusarium", "stems"])
def test_an_image_depends_on_its_seed_and_index_only(tmp_path, kind):
    for name, images, seed in ("a", "2", "1"), ("b", "3", "1"), ("c", "1", "2"):
        run(kind, tmp_path / name, "--images", images, "--seed", seed)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    first, second = f"{kind}_00000.jpg", f"{kind}_00001.jpg"
    assert a[second] == b[second]
    assert len({a[first], a[second], c[first]}) == 3


def test_a_second_run_finishes_the_set_and_keeps_edits(tmp_path):
    run("fusarium", tmp_path, "--images", "2")
    edited = tmp_path / "fusarium_00000.json"
    edited.write_bytes(edited.read_bytes() + b"\n\n")
    before = contents(tmp_path)
    (tmp_path / "fusarium_00000.jpg").unlink()
    (tmp_path / "fusarium_00001.json").unlink()
    assert run("fusarium", tmp_path, "--images", "2") == 0
    assert contents(tmp_path) == before


def test_other_files_are_never_joined_or_replaced(tmp_path, capsys):
    run("fusarium", tmp_path / "set", "--images", "1")
    before = contents(tmp_path / "set")
    assert run("fusarium", tmp_path / "set", "--images", "1", "--seed", "1") == 2
    assert "other settings" in capsys.readouterr().err
    for out in tmp_path, tmp_path / "set" / "fusarium_00000.jpg":
        assert run("stems", out) == 2
        assert "not an empty folder" in capsys.readouterr().err
    assert contents(tmp_path / "set") == before


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--images 0", "images"),
        ("--seed -1", "seed"),
        ("--size 100000x100000", "size"),
        ("--diameter 5", "diameter"),
        ("--diameter 60-30", "diameter"),
        ("--diameter nan", "diameter"),
        ("--rate 120", "rate"),
        ("--spores 1000000", "spores"),
        ("--ec50 2", "--assay"),
        ("--assay --images 5", "--images"),
        ("--assay --ec50 0", "ec50"),
        ("--assay --doses 1 1", "doses"),
        ("--assay --fields 0", "fields"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, capsys, options, named):
    assert run("fusarium", tmp_path / "out", *options.split()) == 2
    assert named in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_assay_has_a_sheet_a_truth_and_shorter_tubes_under_the_dose(tmp_path):
    design = "--doses 0 4 --ec50 2.5 --control 100 --scatter 0 --replicates 2 --fields 2"
    options = "--assay --spores 30 --diameter 24"
    assert run("fusarium", tmp_path, *design.split(), *options.split()) == 0
    sheet = pd.read_csv(tmp_path / "samples.csv")
    labelled = read_labels(tmp_path)
    assert labelled.faults == ()
    assert list(sheet) == ["image", "compound", "dose", "unit", "replicate"]
    assert sheet.groupby(["dose", "replicate"]).size().tolist() == [2] * 4
    assert json.loads((tmp_path / "truth.json").read_bytes())["ec50"] == 2.5
    objects = {field.name: field.objects for field in labelled.fields}
    control, dosed = (
        np.concatenate([germination_degrees(objects[name].keypoints) for name in names])
        for _, names in sheet.groupby("dose")["image"]
    )
    assert np.isfinite(control).all()
    assert np.isfinite(dosed).mean() == pytest.approx(1 / (1 + (4 / 2.5) ** 1.5), abs=0.12)
    assert np.nanmean(dosed) < 0.9 * control.mean()


def test_a_botrytis_assay_draws_the_counts_that_it_returns(tmp_path):
    design = AssayDesign(doses=(0, 2), replicates=1)
    counts = simulate_assay("botrytis", tmp_path, design, fields=1, size=(400, 300), spores=7)
    names = {f.name: np.array(f.classes)[f.objects.labels] for f in read_labels(tmp_path).fields}
    assert [(names[image] == "G").sum() for image in counts["image"]] == list(counts["germinated"])
    assert [len(labels) for labels in names.values()] == [7, 7]


def test_stems_come_with_a_sheet_of_accessions(tmp_path):
    run("stems", tmp_path, "--images", "3", "--sections", "2")
    assert pd.read_csv(tmp_path / "samples.csv")["accession"].tolist() == ["A001", "A001", "A002"]
