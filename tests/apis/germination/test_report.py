import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from mmspore.io.images import read_image
from mmspore.reports import report as reporting
from mmspore.visualization.overlays import BLUE, ORANGE

AWKWARD = "<b>x</b> $\\a$ 孢"


def page(lab):
    return (lab.out / "report.html").read_text(encoding="utf-8")


def test_the_report_leads_with_the_result_and_keeps_users_text_as_text(lab):
    lab.detector = replace(lab.detector, simulated=True)
    assert lab.measure("--samples", lab.add_assay(AWKWARD)) == 0
    html = page(lab)
    order = ["1.00 <small>ppm", "Trained on rods", "<b>simulated", "Unchecked"]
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


def test_the_report_opens_alone_in_a_browser(lab, tab):
    lab.add("a #1.png", 8)
    lab.measure()
    tab.goto(shutil.copy(lab.out / "report.html", lab.folder / "mailed.html").as_uri())
    tab.click("[data-full]")
    tab.wait_for_function("document.querySelector('dialog[open] img').naturalWidth > 0")
