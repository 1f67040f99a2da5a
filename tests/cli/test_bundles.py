import json
import math

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.bundles import bundles
from mmspore.apis.simulate import simulate
from mmspore.cli.main import main
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.pipeline.model_choice import ModelChoice
from mmspore.records import Field, ImageRef, Objects

CLASSES = ("small", "big", "in", "out")


class Bench:
    """Images whose first pixel holds their number, and a model that looks their objects up."""

    def __init__(self, folder, capsys):
        self.images, self.out, self.sheet = folder / "images", folder / "out", folder / "sheet.csv"
        self.weights = folder / "model.onnx"
        self.weights.write_bytes(b"weights")
        self.detector = ModelSpec("detection", CLASSES, None, (64, 64), nested=True)
        self.keypoints, self.score_threshold = None, 0.3
        self.truth, self.calls, self.capsys = [], 0, capsys

    def add(self, name, small=3, left=20, classes=CLASSES):
        """A stem 200 px wide with a cavity of 100, one big bundle and `small` small ones."""
        boxes = [(60 + 12 * i, 40, 70 + 12 * i, 50) for i in range(small)]
        boxes += [(110, 180, 130, 200), (70, 70, 170, 170), (left, 20, 220, 220)]
        objects = Objects(boxes, [0] * small + [1, 2, 3])
        path = self.images / name
        write_image(path, np.full((240, 320, 3), len(self.truth), np.uint8))
        write_labelme(
            Field(name, ImageRef(path), 320, 240, classes, objects), path.with_suffix(".json")
        )
        self.truth.append(objects)

    def find(self, image, expected):
        """Misses the first small bundle, and calls the big one small as well."""
        self.calls += 1
        true = self.truth[image[0, 0, 0]][1:]
        labels = np.append(true.labels, 0)
        scores = np.eye(4)[labels] * np.append(np.full(len(true), 0.9), 0.5)[:, None]
        return Objects(np.vstack([true.boxes, true.boxes[-3]]), labels, scores), {}

    def run(self, *arguments, out=None):
        status = main(["bundles", *map(str, arguments), "--out", str(out or self.out)])
        self.printed = "".join(self.capsys.readouterr())
        return status

    def predict(self, *options):
        return self.run(self.images, "--model", self.weights, *options)

    def count(self, *options, sheet=None):
        if sheet:
            self.sheet.write_text(sheet.replace(" ", "\n"), encoding="utf-8")
            options += ("--samples", self.sheet)
        return self.run(self.images, "--from-labels", *options)

    def read(self, table, out=None):
        return pd.read_csv((out or self.out) / f"{table}.csv")

    def report(self):
        return (self.out / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    bench = Bench(tmp_path, capsys)
    monkeypatch.setattr(ModelChoice, "load", lambda choice: bench)
    return bench


def test_labels_give_calibrated_tables_for_each_accession(bench):
    for name, small in {"a.png": 2, "b.png": 4, "孢子.png": 6}.items():
        bench.add(name, small)
    sheet = "image,accession,um_per_px a.png,IR64,2 b.png,IR64, 孢子.png,Kasalath,2"
    assert bench.count("--tables-only", "--um-per-px", 3, sheet=sheet) == 0
    sections, accessions = bench.read("sections"), bench.read("accessions")
    assert list(sections)[:3] == ["image", "small_bundles", "big_bundles"]
    assert sections["image"].tolist() == ["a.png", "b.png", "孢子.png"]
    assert sections["small_box_area"].tolist() == [800, 3600, 2400]
    assert sections["wall_thickness"].tolist() == pytest.approx([100, 150, 100])
    assert bench.read("bundles").groupby("image").size().tolist() == [3, 5, 7]
    assert accessions["accession"].tolist() == ["IR64", "Kasalath"]
    assert accessions["small_bundles"].tolist() == [3, 6]
    assert accessions["stem_diameter"].tolist() == pytest.approx([500, 400])
    assert accessions["small_bundles_upper"][0] == pytest.approx(3 + 12.706, abs=0.001)
    assert math.isnan(accessions["small_bundles_upper"][1])
    written = {path.name for path in bench.out.iterdir()} - {".mmspore"}
    assert written == {"bundles.csv", "sections.csv", "accessions.csv", "run.json"}


def test_a_cut_stem_is_listed_but_not_averaged(bench):
    bench.add("IR64/a.png", small=5)
    bench.add("IR64/b.png", small=1, left=0)
    bench.add("other/c.png", left=0)
    assert bench.count() == 0
    assert bench.read("sections")["flags"].fillna("").tolist() == ["", "cut_stem", "cut_stem"]
    accessions = bench.read("accessions").set_index("accession")
    assert accessions.loc["IR64", ["sections", "left_out", "small_bundles"]].tolist() == [1, 1, 5]
    assert math.isnan(accessions.loc["other", "small_bundles"])
    assert "cut stem" in bench.report()


def test_an_empty_section_has_no_bundles_and_no_diameter(bench):
    path = bench.images / "a.png"
    write_image(path, np.zeros((40, 40, 3), np.uint8))
    write_labelme(
        Field("a.png", ImageRef(path), 40, 40, (), Objects([], [])), path.with_suffix(".json")
    )
    assert bench.count() == 0
    row = bench.read("sections").iloc[0]
    assert (row["small_bundles"], row["flags"]) == (0, "empty")
    assert math.isnan(row["stem_diameter"])
    assert "No image shows one whole stem" in bench.report()


def test_pixels_and_microns_are_never_averaged(bench):
    bench.add("a.png")
    bench.add("b.png")
    bench.count(sheet="image,accession,um_per_px a.png,IR64,2 b.png,IR64,")
    row = bench.read("accessions").iloc[0]
    assert (row["small_bundles"], row["flags"]) == (3, "mixed_scales")
    assert math.isnan(row["stem_diameter"])


def test_a_further_column_is_grouped_by_or_pooled(bench):
    bench.add("a.png", small=2)
    bench.add("b.png", small=4)
    sheet = "image,accession,section,internode a.png,IR64,1,neck b.png,IR64,2,base"
    assert bench.count("--tables-only", sheet=sheet) == 2
    assert "--by internode" in bench.printed
    bench.count("--tables-only", "--by", "internode", sheet=sheet)
    by = bench.read("accessions").set_index("internode")["small_bundles"]
    assert by.to_dict() == {"neck": 2, "base": 4}
    bench.count("--tables-only", "--pool", "internode", sheet=sheet)
    assert bench.read("accessions")["small_bundles"].tolist() == [3]


def test_replicates_that_differ_widen_the_interval(bench):
    for name, small in {"a": 2, "b": 2, "c": 4, "d": 4}.items():
        bench.add(f"{name}.png", small)
    sheet = "image,accession,replicate a.png,X,1 b.png,X,1 c.png,X,2 d.png,X,2"
    bench.count("--tables-only", sheet=sheet)
    row = bench.read("accessions").iloc[0]
    assert row["small_bundles_upper"] == pytest.approx(3 + 12.706, abs=0.001)
    assert row["interval"] == "between replicates"


def test_names_stay_text(bench):
    bench.add("a.png")
    bench.add("b.png")
    bench.count(sheet="image,accession a.png,=A1 b.png,<b>$x^$</b>")
    assert set(bench.read("accessions")["accession"]) == {"'=A1", "<b>$x^$</b>"}
    assert "&lt;b&gt;$x^$" in bench.report()
    assert "<b>$x" not in bench.report()


def test_a_strange_class_is_refused_until_it_is_ignored(bench):
    bench.add("a.png", classes=("smal", *CLASSES[1:]))
    assert bench.count() == 2
    assert "smal" in bench.printed
    assert bench.count("--tables-only", "--ignore", "smal") == 0
    assert bench.read("bundles")["class"].tolist() == ["big"]


def test_a_spore_model_or_a_faulty_sheet_is_refused_before_measuring(bench):
    bench.add("a.png")
    bench.sheet.write_text("image,accession\nb.png,IR64\n")
    assert bench.predict("--samples", bench.sheet) == 2
    bench.detector = ModelSpec("detection", ("Ag", "Ng"), ("Ag",), (64, 64))
    assert bench.predict() == 2
    assert "Ag, Ng" in bench.printed
    assert bench.calls == 0


def test_predictions_are_counted_once_and_can_be_corrected(bench, tmp_path):
    bench.add("a.png", small=4)
    (bench.images / "broken.png").write_bytes(b"\x89PNG")
    assert bench.predict() == 1
    sections = bench.read("sections")
    assert sections.loc[0, ["small_bundles", "big_bundles"]].tolist() == [3, 1]
    assert math.isnan(sections.loc[1, "small_bundles"])
    assert sections.loc[1, "status"].startswith("failed")
    assert set(bench.read("bundles")["area_source"]) == {"ellipse"}
    assert "Unchecked" in bench.report()
    assert (bench.out / "overlays" / "a.png.jpg").is_file()
    assert bench.predict("--manual", bench.out / "labels") == 2

    label_file = bench.out / "labels" / "a.json"
    content = json.loads(label_file.read_bytes())
    del content["shapes"][0]
    label_file.write_text(json.dumps(content))
    bench.predict("--tables-only")
    bench.run(bench.out, "--from-labels", "--tables-only", out=tmp_path / "recount")
    recount = bench.read("sections", tmp_path / "recount")
    assert recount.loc[0, ["small_bundles", "big_bundles"]].tolist() == [2, 1]
    assert bench.calls == 1


def test_errors_against_labels(bench):
    bench.add("a.png", small=2)
    bench.add("b.png", small=4)
    assert bench.predict("--manual", bench.images) == 0
    errors = bench.read("agreement").iloc[0]
    assert errors[["small_count_mape", "small_count_rmse", "big_count_mape"]].tolist() == [
        37.5,
        1,
        0,
    ]
    assert errors["small_area_rmse"] == pytest.approx(100 / (320 * 240))
    assert bench.read("agreement_images")["machine_small_count"].tolist() == [1, 3]
    assert "37.5%" in bench.report()
    assert "Unchecked" not in bench.report()


def test_many_accessions_get_histograms(bench):
    for index in range(31):
        bench.add(f"{index}/a.png", small=2 + index % 5)
    bench.count()
    assert len(bench.read("accessions")) == 31
    assert "Accessions" in (bench.out / "plots" / "small_bundles.svg").read_text(encoding="utf-8")


def test_simulated_contours_give_true_areas(tmp_path):
    (field,) = simulate("stems", tmp_path / "stems", images=1, size=(250, 250))
    sheet = tmp_path / "stems" / "samples.csv"
    result = bundles([sheet.parent], tmp_path, from_labels=True, samples=sheet, tables_only=True)
    x, y = field.objects.contours[-1].T * 20
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    row = result.sections.iloc[0]
    assert row["stem_area"] == pytest.approx(area, rel=1e-5)
    assert (row["area_source"], row["unit"], row["flags"]) == ("contour", "µm", "")
    assert len(result.bundles) == len(field.objects) - 2
