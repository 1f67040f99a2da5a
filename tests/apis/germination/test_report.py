import re
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from mmspore.io.images import read_image
from mmspore.reports import report as reporting
from mmspore.reports.provenance import training_data
from mmspore.visualization.overlays import BLUE, ORANGE

AWKWARD = "<b>x</b> $\\a$ 孢"


def page(lab):
    return (lab.out / "report.html").read_text(encoding="utf-8")


def test_the_report_leads_with_the_result_and_keeps_users_text_as_text(lab):
    lab.detector = replace(lab.detector, simulated=True)
    assert lab.measure("--samples", lab.add_assay(AWKWARD)) == 0
    html = page(lab)
    order = ["Unchecked", "<b>simulated", "1.00 <small>ppm", "Trained on rods"]
    order += [f'id="{name}"' for name in ("curves", "treatments", "images", "doubtful", "methods")]
    places = [html.index(text) for text in order]
    assert places == sorted(places)
    assert "<b>x</b>" not in html and "&lt;b&gt;x&lt;/b&gt;" in html
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="(.*?)"', html))
    plots = list((lab.out / "plots").glob("*.svg"))
    assert len(plots) == 8
    assert any(AWKWARD in "".join(ElementTree.parse(plot).getroot().itertext()) for plot in plots)


def test_two_compounds_are_compared_and_a_weak_one_gets_a_bound(lab):
    counts = {"A": (64, 40, 16), "B": (74, 64, 39), "C": (80, 79, 78)}
    lab.add("control.png", 80, 100)
    rows = [("control.png", "", 0)]
    for compound, germinated in counts.items():
        for dose, count in zip((0.25, 1, 4.1), germinated, strict=True):
            lab.add(f"{compound}{dose}.png", count, 100)
            rows.append((f"{compound}{dose}.png", compound, dose))
    lab.keypoints = None
    lab.measure("--samples", lab.sheet(rows, "image compound dose"), "--reference", "a")
    assert lab.read("ratios")["ratio"][0] == pytest.approx(4, rel=0.05)
    assert all(text in page(lab) for text in ("B ÷ A", "&gt; top dose", "counting error only"))


def test_the_gallery_starts_with_the_closest_call(lab):
    lab.add("a.png", 5, 30)
    lab.measure()
    gallery = page(lab).partition('id="doubtful"')[2]
    assert re.findall(r"no\. (\d+) in a.png", gallery)[:3] == ["30", "29", "28"]


def test_overlays_follow_the_rule(lab):
    lab.add("a.png", 10)

    def shares():
        pixels = read_image(lab.out / "overlays/a.png.jpg").astype(int)
        return [(abs(pixels - colour).max(axis=2) < 40).any() for colour in (ORANGE, BLUE)]

    lab.measure()
    assert shares() == [True, False]
    lab.measure("--min-tube", "1x")
    assert shares() == [False, True]


def test_a_report_embeds_a_limited_number_of_overlays(lab, monkeypatch):
    monkeypatch.setattr(reporting, "_MOST_OVERLAYS", 3)
    for number in range(6):
        lab.add(f"{number}.png", number)
    lab.measure()
    assert page(lab).count("<button data-full") == 3 and "3 more are in overlays/" in page(lab)


def words(lab, start, end="</section>"):
    """The text of a part of the page."""
    html = page(lab).partition(start)[2].partition(end)[0]
    return " ".join(re.sub("<.*?>", "", html).split())


def test_methods_give_n_and_the_models_training_and_no_codes_or_paths(lab):
    lab.detector = replace(lab.detector, metrics=dict(recall=0.87, precision=0.92))
    lab.measure("--samples", lab.add_assay())
    methods = words(lab, 'id="methods-text"')
    assert "0, 0.25, 1, 4 and 9 ppm, with 2 replicates at each dose (n = 200 spores" in methods
    assert all(
        text in methods for text in ("trained on rods", "found 87%", "not compared", "Tukey")
    )
    assert not re.search(r"\bAg\b|LL\.|--", methods) and str(lab.folder) not in page(lab)


def test_a_recount_remembers_the_model_and_the_doubtful_spores_that_nobody_touched(lab):
    lab.detector = replace(lab.detector, simulated=True)
    lab.add("a.png", 2, 6)
    lab.measure()
    lab.correct("a.json")
    for _ in range(2):  # the second is a recount of a recount
        assert lab.command(lab.out / "labels", "--from-labels", "--out", lab.out) == 0
        assert "Trained on rods" in page(lab) and "Real slides differ" in page(lab)
        assert words(lab, 'id="doubtful"').count("score 0.90") == 5
        assert "by a neural network" in words(lab, 'id="methods-text"')


@pytest.mark.parametrize(
    "spores, germinated, fault",
    [(39, 20, None), (3, 2, "spores counted: 39, against 3 by hand"), (39, 2, "points too high")],
)
def test_a_check_that_fails_is_said_beside_the_result_and_logged(
    lab, caplog, spores, germinated, fault
):
    lab.add("a.png", 20, 39)
    hand = lab.sheet([("a.png", spores, germinated)], "image spores germinated", "hand.csv")
    lab.measure("--manual", hand)
    line = words(lab, 'class="check', "</p>")
    assert ("FAILED" in caplog.text) == ("Check failed" in line) == bool(fault)
    assert fault in line and fault in caplog.text if fault else "Checked against" in line


@pytest.mark.parametrize(
    "stages, text",
    [
        (["1200 simulated images", "640 simulated images"], "up to 1,200 simulated images"),
        (["7 images of Bc", "90 simulated images"], "90 simulated images, then on 7 images of Bc"),
        (["unknown"], "unknown"),
    ],
)
def test_each_kind_of_training_data_is_named_once(stages, text):
    assert training_data(", starting from weights trained on ".join(stages)) == text


def test_the_workbook_has_every_response_laid_out_for_prism(lab):
    lab.measure("--samples", lab.add_assay("=1+1"))
    sheets = pd.read_excel(lab.out / "results.xlsx", sheet_name=None, header=None)
    assert {"curves", "treatments", "replicates", "images", "Prism degree"} <= set(sheets)
    assert sheets["Prism rate"].to_numpy().tolist()[:3] == [
        ["Dose (ppm)", "=1+1", "=1+1"],
        [0, 78, 82],
        [0.25, 62, 66],
    ]
