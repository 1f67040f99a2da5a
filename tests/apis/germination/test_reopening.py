"""A run that is opened from its folder, and the edits that lie over its predictions."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.germination import germination
from mmspore.errors import UserError
from mmspore.pipeline.stored_runs import open_run
from mmspore.records import Objects


@pytest.fixture
def run(lab):
    lab.add("a.png", 4)
    lab.add("b.png", 6)
    lab.tables()
    return open_run(lab.out)


def edit(run, change):
    run.save_edits("a.png", change(run.edits("a.png"), run.predicted("a.png")))
    field, _ = run.recount("a.png")
    return field, run.result().images[["spores", "germinated"]].values.tolist()


def flip_remove_add(edits, predicted):
    spores = replace(predicted.objects, ids=predicted.objects.numbers)
    edits = edits.with_objects(predicted, replace(spores[[0]], labels=[1]))
    edits = edits.with_objects(predicted, spores[[1, 9]], removed=True)
    return edits.with_objects(predicted, Objects([[200, 200, 220, 206]], [1]))


def test_an_opened_run_gives_its_tables_with_no_model(lab, run):
    assert run.result().images["rate"].tolist() == [40, 60]
    assert (lab.loads, lab.calls) == (1, 2)


def test_results_that_moved_with_their_images_open(lab, monkeypatch, tmp_path_factory):
    lab.add("a.png", 4)
    monkeypatch.chdir(lab.folder)
    germination(["images"], "out", "model.onnx", tables_only=True)
    moved = shutil.copytree(lab.folder, tmp_path_factory.mktemp("moved") / "lab")
    shutil.rmtree(lab.images)
    assert open_run(moved / "out").result().images["rate"].tolist() == [40]


def test_edits_keep_ids_and_reach_the_tables(run):
    field, counts = edit(run, flip_remove_add)
    assert counts == [[9, 2], [10, 6]]
    assert field.objects.ids.tolist() == [1, 3, 4, 5, 6, 7, 8, 9, 14]
    assert field.objects.ids[field.objects.by_person].tolist() == [1, 14]
    moved = replace(field.objects[[-1]], boxes=[[300, 200, 320, 206]])
    field, counts = edit(run, lambda edits, under: edits.with_objects(under, moved))
    assert (field.objects.ids[-1], field.objects.boxes[-1, 0], counts[0]) == (14, 300, [9, 2])


def test_edits_outlast_another_model(lab, run):
    edit(run, flip_remove_add)
    lab.weights.write_bytes(b"other weights")
    lab.truth[0] = lab.truth[0][::-1].moved(lambda points: points + 0.5)
    lab.detector = replace(lab.detector, classes=("G", "NG"), germinated=("G",))
    assert lab.tables() == 0
    assert lab.read("images")[["spores", "germinated"]].values.tolist() == [[9, 2], [10, 6]]


def test_a_checked_field_takes_no_new_prediction(lab, run):
    edit(run, lambda edits, predicted: edits.with_check(predicted))
    lab.weights.write_bytes(b"other weights")
    lab.truth[0] = lab.truth[0].moved(lambda points: points + np.array([0, 100]))
    lab.tables()
    assert lab.read("spores").query("image == 'a.png'")["y0"].max() < 100


def test_edits_are_never_laid_over_another_picture(lab, run):
    edit(run, flip_remove_add)
    lab.add("a.png", 9)
    with pytest.raises(UserError, match="another picture"):
        open_run(lab.out).field("a.png")


def test_a_check_against_hand_counts_is_of_the_model_without_edits(lab, run):
    edit(run, flip_remove_add)
    lab.tables("--manual", lab.sheet([("a.png", 10, 4)], "image spores germinated"))
    assert lab.read("agreement_images")["rate_machine"].tolist() == [40]


def test_a_run_that_fails_late_leaves_the_folder_as_it_was(lab):
    sheet = lab.add_assay()
    lab.measure("--samples", sheet)
    before = {name: (lab.out / name).read_bytes() for name in lab.files()}
    lab.weights.write_bytes(b"other weights")
    lab.truth[:] = [objects[1:] for objects in lab.truth]
    lab.stop_after = lab.calls + 15
    assert lab.measure("--samples", sheet) == 130
    assert {name: (lab.out / name).read_bytes() for name in lab.files()} == before


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_persons_table_is_never_replaced(lab, ours_first):
    lab.add("a.png", 4)
    lab.out.mkdir()
    if ours_first:
        lab.tables()
    (lab.out / "treatments.csv").write_text("mine")
    assert lab.tables() == 2 and "treatments.csv" in lab.printed
    assert (lab.out / "treatments.csv").read_text() == "mine"


def test_a_failed_image_is_named_without_its_folder(lab):
    lab.add("a.png", 4)
    (lab.images / "bad.png").write_bytes(b"")
    assert lab.measure() == 1
    for file in ("report.html", "images.csv"):
        assert str(lab.images) not in (lab.out / file).read_text(encoding="utf-8")


def test_a_calibration_runs_no_model_and_changes_no_count(stored, monkeypatch):
    options = dict(keypoints="keypoints.onnx", tables_only=True)
    plain = germination(["fields"], "out", "fusarium", **options).spores
    monkeypatch.setattr("mmspore.pipeline.model_choice.ModelChoice.load", pytest.fail)
    calibrated = germination(["fields"], "out", "fusarium", um_per_px=0.5, **options).spores
    kept = ["image", "germinated", "counted", "x0", "degree"]
    pd.testing.assert_frame_equal(calibrated[kept], plain[kept])
    np.testing.assert_allclose(calibrated.tube_length, plain.tube_length / 2)


def test_ticking_reviewed_and_recounting_changes_no_length(stored):
    predicted = germination(["fields"], "out", "fusarium", diameter=40).spores
    for path in stored.glob("out/labels/*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"flags": {"reviewed": True}}))
    recounted = germination(["out/labels"], "again", from_labels=True, tables_only=True).spores
    assert predicted.traced_tube_length.sum() > 0
    pd.testing.assert_frame_equal(recounted.drop(columns="score"), predicted.drop(columns="score"))


def test_a_mistyped_reference_is_refused_before_measuring(lab):
    assert lab.tables("--samples", lab.add_assay(), "--reference", "Azol") == 2
    assert lab.loads == 0 and "Azol" in lab.printed
