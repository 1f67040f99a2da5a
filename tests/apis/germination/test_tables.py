import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.germination import germination
from mmspore.assay import spore_table

TABLES = {"spores.csv", "images.csv", "replicates.csv", "treatments.csv", "curves.csv", "run.json"}


def test_an_assay_gives_its_known_rates_inhibition_and_ec50(lab):
    assert lab.tables("--samples", lab.add_assay(), "--um-per-px", 0.5) == 0
    assert lab.files() == TABLES
    treatments, curves = lab.read("treatments"), lab.read("curves")
    assert treatments["dose"].tolist() == [0, 0.25, 1, 4, 9]
    assert treatments["rate"].tolist() == [80, 64, 40, 16, 8]
    assert treatments["degree"].tolist() == [40, 32, 20, 8, 4]
    assert treatments["tube_length"].tolist() == [4, 3.2, 2, 0.8, 0.4]
    assert treatments["inhibition"][1:].tolist() == [20, 50, 80, 90]
    assert set(treatments["germinated_degree"]) == {50}
    assert set(treatments["interval"]) == {"between replicates"}
    assert (set(treatments["replicates"]), set(treatments["length_unit"])) == ({2}, {"µm"})
    assert treatments["flags"].isna().all()
    assert lab.read("replicates")["rate"][:2].tolist() == [78, 82]
    assert curves["response"].tolist() == ["rate", "degree", "tube_length", "traced_degree"]
    assert curves["ec50"].tolist() == pytest.approx([1] * 4, rel=1e-3)
    assert "Germinated: Ag. Not germinated: Ng." in lab.printed
    assert "Azole, rate: EC50 1 ppm" in lab.printed


def test_a_row_of_spores_csv(lab):
    lab.add("Prøve 1/孢子.png", 1, 2)
    lab.tables()
    first, second = lab.read("spores").replace(np.nan, None).to_dict("records")
    assert first == {
        **{"image": "Prøve 1/孢子.png", "spore": 1, "class": "Ag", "germinated": 1, "score": 0.9},
        **dict(x0=10, y0=5, x1=30, y1=11, head1_x=10, head1_y=8, head2_x=30, head2_y=8),
        **dict(tail1_x=10, tail1_y=8, tail2_x=40, tail2_y=8, body_length=20, tube_length=10),
        **dict(degree=50, traced_tube_length=10, traced_degree=50, branch_length=0, unit="px"),
        # The image is blank, so the straight length stands in, and the flag says so.
        **dict(counted=1, flags="untraced"),
        **dict(tubes=1, tips=1, longest_tube=10, body_width=None, body_area=None),
    }
    assert (second["germinated"], second["degree"], second["body_length"]) == (0, 0, None)


def test_the_function_returns_what_it_writes_in_any_number_of_pieces(lab, monkeypatch):
    monkeypatch.setattr(spore_table, "_ROWS_A_FRAME", 15)
    for number in range(5):
        lab.add(f"{number}.png", number)
    result = germination([lab.images], lab.out, lab.weights, tables_only=True)
    assert result.spores["germinated"].tolist() == lab.read("spores")["germinated"].tolist()
    assert (
        result.images["rate"].tolist() == lab.read("images")["rate"].tolist() == [0, 10, 20, 30, 40]
    )
    assert (len(result.spores), len(result.curves)) == (50, 0)
    run = json.loads((lab.out / "run.json").read_bytes())
    assert len(run["model"]["settings"]["model_sha256"]) == 64


def test_what_was_not_measured_is_blank(lab):
    lab.add("empty.png", 0, 0)
    lab.add("full.png", 4)
    lab.keypoints = None
    lab.tables()
    images = lab.read("images")
    assert images["spores"].tolist() == [0, 10]
    assert images["rate"].isna().tolist() == [True, False]
    assert images["degree"].isna().all() and lab.read("spores")["degree"].isna().all()


def test_one_class_gives_counts_and_no_rate(lab):
    lab.add("a.png", 4)
    lab.detector, lab.keypoints = replace(lab.detector, classes=("spore",), germinated=None), None
    assert lab.measure("--samples", lab.sheet([("a.png", 1)], "image dose")) == 0
    for table in ("images", "treatments"):
        row = lab.read(table).iloc[0]
        assert row["spores"] == 10 and row[["germinated", "rate"]].isna().all()


def test_unknown_classes_must_be_named(lab):
    lab.add("a.png", 3, labels=True, classes=("tubed", "round"))
    arguments = lab.images, "--from-labels", "--out", lab.out, "--tables-only"
    assert lab.command(*arguments) == 2 and "--germinated" in lab.printed
    assert lab.command(*arguments, "--germinated", "Tubed") == 0
    assert lab.read("images")["rate"].tolist() == [30]


def test_without_a_sheet_each_folder_is_a_treatment_with_counting_error_only(lab):
    for name, germinated in (("a/1.png", 2), ("a/2.png", 4), ("b/1.png", 9)):
        lab.add(name, germinated)
    lab.tables()
    treatments = lab.read("treatments")
    assert treatments[["folder", "rate", "replicates"]].values.tolist() == [
        ["a", 30, 1],
        ["b", 90, 1],
    ]
    assert set(treatments["interval"]) == {"counting error only"}


def test_fields_never_become_replicates(lab):
    for number, germinated in enumerate([2, 9, 5]):
        lab.add(f"{number}.png", germinated)
    lab.tables("--samples", lab.sheet([("*.png", "X", 1)], "image compound dose"))
    assert lab.read("replicates")["images"].tolist() == [3]
    assert lab.read("treatments")["interval"].tolist() == ["counting error only"]


def test_a_column_that_varies_within_a_replicate_is_grouped_by_or_pooled(lab):
    lab.add("a.png", 2)
    lab.add("b.png", 6)
    rows = [("a.png", 1, "P1", "Kim", "dim", "new"), ("b.png", 1, "P2", "Kim", "", "new")]
    sheet = lab.sheet(rows, "image replicate Plate operator notes status")
    assert lab.tables("--samples", sheet) == 2
    assert "--by Plate" in lab.printed and lab.loads == 0
    lab.tables("--samples", sheet, "--by", "plate")
    assert lab.read("treatments")[["Plate", "rate"]].values.tolist() == [["P1", 20], ["P2", 60]]
    lab.tables("--samples", sheet, "--pool", "plate")
    assert lab.read("treatments")[["operator", "rate"]].values.tolist() == [["Kim", 40]]
    assert lab.read("images")[["status", "sheet_status"]].values.tolist() == [["ok", "new"]] * 2


def test_each_isolate_has_its_own_control_and_flags(lab):
    rows = [
        ("A", 0, 108, 120),
        ("A", 1, 54, 120),
        ("B", 0, 60, 120),
        ("B", 1, 1, 10),
        ("C", 1, 5, 120),
    ]
    for number, (_, _, germinated, total) in enumerate(rows):
        lab.add(f"{number}.png", germinated, total)
    sheet = lab.sheet([(f"{n}.png", *row[:2]) for n, row in enumerate(rows)], "image isolate dose")
    lab.tables("--samples", sheet)
    treatments = lab.read("treatments")
    assert treatments["inhibition"].fillna(-1).tolist() == [-1, 50, -1, 80, -1]
    flags = ["", "", "weak_control", "weak_control;few_spores", "no_control"]
    assert treatments["flags"].fillna("").tolist() == flags


def test_two_possible_controls_are_refused_before_the_model_until_one_is_chosen(lab):
    for name, germinated in (("water", 10), ("dmso", 8), ("dosed", 4)):
        lab.add(f"{name}.png", germinated)
    sheet = lab.sheet([("water.png", "CK"), ("dmso.png", "DMSO"), ("dosed.png", 5)], "image dose")
    assert lab.tables("--samples", sheet) == 2 and lab.loads == 0
    lab.tables("--samples", sheet, "--control", "DMSO")
    assert lab.read("treatments")["inhibition"].dropna().tolist() == [50]


def test_a_length_rule_is_refused_before_measuring_if_it_cannot_be_applied(lab):
    lab.add("a.png", 4)
    assert lab.tables("--min-tube", "5um") == 2 and "--um-per-px" in lab.printed
    lab.keypoints = None
    assert lab.tables("--min-tube", "0.5x") == 2 and "keypoint model" in lab.printed
    assert lab.calls == 0


@pytest.mark.parametrize(
    ("column", "values", "bodies"),
    [
        ("note", "xx", (20, 80)),
        ("um_per_px", (0.5, ""), (20, 20)),
        ("objective", (40, 63), (20, 25)),
    ],
)
def test_pixel_lengths_of_two_magnifications_are_never_pooled(lab, column, values, bodies):
    lab.add("a.png", 5, body=bodies[0])
    lab.add("b.png", 5, body=bodies[1])
    sheet = lab.sheet(
        [("a.png", 1, values[0]), ("b.png", 2, values[1])], f"image replicate {column}"
    )
    assert lab.tables("--samples", sheet) == 0
    row = lab.read("treatments").iloc[0]
    assert row[["tube_length", "germinated_tube_length"]].isna().all() and row["degree"] == 25
    assert "mixed_magnifications" in row["flags"]
    assert lab.tables("--samples", sheet, "--min-tube", "5px") == 2


def test_calibrated_magnifications_are_pooled(lab):
    lab.add("a.png", 5, body=20)
    lab.add("b.png", 5, body=80)
    sheet = lab.sheet([("a.png", ""), ("b.png", 0.25)], "image um_per_px")
    lab.tables("--samples", sheet, "--um-per-px", 1, "--min-tube", "10um")
    assert lab.read("treatments")[["rate", "germinated_tube_length"]].values.tolist() == [[50, 10]]


def test_a_time_course_gives_t50(lab):
    times = {1: 2, 2: 16, 4: 50, 8: 84, 16: 98}
    for time, germinated in times.items():
        lab.add(f"{time}.png", germinated, 100)
    assert lab.measure("--samples", lab.sheet([(f"{t}.png", t) for t in times], "image time")) == 0
    assert lab.read("t50")["t50"].tolist() == pytest.approx([4], rel=0.05)


def test_the_starter_sheet_once_filled_in_is_a_sample_sheet(lab):
    lab.add("day 1/a.png", 4)
    sheet = lab.folder / "sheet.csv"
    assert lab.command(lab.images, "--starter-sheet", sheet) == 0
    pd.read_csv(sheet).assign(compound="=A1", dose=2).to_csv(sheet, index=False)
    assert lab.tables("--samples", sheet) == 0
    assert lab.read("treatments")[["compound", "rate"]].values.tolist() == [["'=A1", 40]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "no default model"),
        (("--from-labels", "--score", 0.5), "go with --model"),
        (("--from-labels", "--um-per-px", 0), "above 0"),
        (("--from-labels", "--by", "plate"), "--samples"),
    ],
)
def test_options_that_cannot_work_are_refused(lab, options, message):
    lab.add("a.png", 4, labels=True)
    assert lab.command(lab.images, "--out", lab.out, *options) == 2
    assert message in lab.printed and not lab.out.exists()


def test_tables_need_neither_matplotlib_nor_torch(lab):
    lab.add("a.png", 4, labels=True)
    code = (
        "import sys; from mmspore.cli.main import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'matplotlib', 'torch', 'jinja2', 'scipy.stats'} & set(sys.modules)"
    )
    options = ["germination", lab.images, "--from-labels", "--tables-only", "--out", lab.out]
    assert subprocess.run([sys.executable, "-c", code, *options], check=False).returncode == 0
