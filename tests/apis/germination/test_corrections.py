import json
import shutil

import pandas as pd
import pytest

from mmspore.apis.germination import germination


@pytest.fixture
def measured(lab):
    """Two doses and a damaged image, measured; then one spore of the control is deleted by hand."""
    lab.add("control/a.png", 8)
    lab.add("dosed/a.png", 4)
    (lab.images / "dosed/bad.png").write_bytes(b"")
    names = ["control/a.png", "dosed/a.png", "dosed/bad.png"]
    lab.samples = lab.sheet(zip(names, [0, 1, 1], strict=True), "image dose")
    assert lab.measure("--samples", lab.samples) == 1
    lab.corrected = lab.correct("control/a.json")
    return lab


@pytest.mark.parametrize(
    ("labels", "out"), [("out/labels", "recount"), ("out", "recount"), ("out", "out")]
)
def test_the_recount_takes_corrections_and_the_original_sheet(measured, labels, out):
    lab, correction = measured, measured.corrected.read_bytes()
    out = lab.folder / out
    arguments = lab.folder / labels, "--from-labels", "--samples", lab.samples, "--out", out
    for _ in range(2):
        assert lab.command(*arguments, "--tables-only") == 0
        assert lab.read("treatments", out)[["spores", "germinated"]].values.tolist() == [
            [9, 7],
            [10, 4],
        ]
        assert "1 of 2" in lab.printed
    assert lab.corrected.read_bytes() == correction and "labels/dosed/a.json" in lab.files()


def test_corrected_labels_outlast_another_model(measured):
    correction = measured.corrected.read_bytes()
    measured.weights.write_bytes(b"other weights")
    for options in ((), ("--tables-only", "--score", 0.5)):
        measured.measure(*options)
        assert measured.corrected.read_bytes() == correction
        assert measured.read("images")[["spores", "germinated"]].values[0].tolist() == [9, 7]
    shutil.rmtree(measured.images / "control")
    measured.tables()
    assert measured.corrected.read_bytes() == correction


def test_a_broken_label_file_gets_a_status(measured):
    measured.corrected.write_text("{")
    out = measured.folder / "recount"
    options = "--from-labels", "--samples", measured.samples, "--out", out, "--tables-only"
    assert measured.command(measured.out / "labels", *options) == 1
    images = measured.read("images", out)
    assert images["image"].tolist() == ["control/a.png", "dosed/a.png"]
    assert images["spores"].isna().tolist() == [True, False]


def test_labels_beside_images_give_the_models_tables(lab):
    sheet = lab.add_assay(labels=True)
    lab.add("dose0/unlabelled.png", 0, 0)
    counted = germination(
        [lab.images], lab.folder / "b", from_labels=True, samples=sheet, tables_only=True
    )
    (lab.images / "dose0/unlabelled.png").unlink()
    predicted = germination([lab.images], lab.out, lab.weights, samples=sheet, tables_only=True)
    for table in ("images", "replicates", "treatments", "curves"):
        pd.testing.assert_frame_equal(getattr(counted, table), getattr(predicted, table))


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["x/*.json"], {"a.png": 1, "b.png": 2}),
        (["x/b.png"], {"b.png": 2}),
        (["x/b.json", "x"], {"a.png": 1, "b.png": 2}),
        (["x", "y"], {"x/a.png": 1, "x/b.png": 2, "y/a.png": 3}),
    ],
)
def test_label_inputs_count_each_chosen_image_once(lab, inputs, expected):
    for germinated, name in enumerate(["x/a.png", "x/b.png", "y/a.png"], 1):
        lab.add(name, germinated, labels=True)
    for file in lab.images.rglob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"mmspore": None}))
    given = [lab.images / name for name in inputs]
    images = germination(given, lab.out, from_labels=True, tables_only=True).images
    assert dict(images[["image", "germinated"]].values) == expected


def test_a_recount_of_ungerminated_spores_keeps_the_border_rule(lab):
    lab.add("a.png", 0, body=170)
    lab.measure()
    lab.command(lab.out, "--from-labels", "--out", lab.folder / "recount", "--tables-only")
    assert lab.read("images")["spores"].tolist() == [7]
    assert lab.read("images", lab.folder / "recount")[["spores", "degree"]].values.tolist() == [
        [7, 0]
    ]


def test_labels_are_counted_when_their_images_have_gone(measured):
    shutil.rmtree(measured.images)
    out = measured.folder / "recount"
    assert measured.command(measured.out, "--from-labels", "--out", out) == 0
    assert measured.read("images", out)["spores"].tolist() == [9, 10]


def test_only_reviewed_predictions_count_as_manual(measured):
    labels = measured.out / "labels"
    measured.tables("--manual", labels)
    compared = measured.read("agreement_images")
    assert compared["image"].tolist() == ["control/a.png"]
    assert compared[["rate_manual", "rate_machine"]].values[0] == pytest.approx([700 / 9, 80])

    measured.corrected.unlink()
    assert measured.tables("--manual", labels) == 2 and "nobody has reviewed" in measured.printed
    content = json.loads((labels / "dosed/a.json").read_bytes())
    (labels / "dosed/a.json").write_text(json.dumps(content | {"flags": {"reviewed": True}}))
    measured.tables("--manual", labels)
    assert measured.read("agreement_images")["image"].tolist() == ["dosed/a.png"]


def test_labels_on_copies_of_the_images_are_matched_by_name(lab):
    lab.add("x/a.png", 5, labels=True, classes=("G", "NG"))
    lab.add("x/b.png", 2)
    copies = shutil.copytree(lab.images / "x", lab.folder / "scored")
    content = json.loads((copies / "a.json").read_bytes())
    del content["mmspore"]
    (copies / "a.json").write_text(json.dumps(content))
    assert lab.tables("--manual", copies) == 0
    assert lab.read("agreement_images")[["image", "rate_manual"]].values.tolist() == [
        ["x/a.png", 50]
    ]


def test_the_offered_sample_once_counted_gives_the_bias(measured):
    sample = measured.out / "to_score.csv"
    assert pd.read_csv(sample)["image"].tolist() == ["control/a.png", "dosed/a.png"]
    sample.write_text("image,spores,germinated\ncontrol/a.png,10,7\ndosed/a.png,10,3\n")
    measured.measure("--samples", measured.samples, "--manual", sample)
    assert measured.read("agreement_summary").set_index("measure")["bias"]["rate"] == 10
    assert "Unchecked" not in (measured.out / "report.html").read_text(encoding="utf-8")
    measured.measure()
    assert "10,7" in sample.read_text() and "agreement.csv" not in measured.files()


def test_real_pollen_labels(real_data, tmp_path):
    labels = real_data / "maize-pollen/valid"
    rows = [
        line.split()
        for file in labels.glob("labels/*.txt")
        for line in file.read_text().splitlines()
    ]
    total = germination([labels], tmp_path, from_labels=True, tables_only=True).treatments.iloc[0]
    assert (total["spores"], total["germinated"]) == (len(rows), sum(row[0] == "0" for row in rows))
