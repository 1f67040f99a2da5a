"""The report as a person sees it: on a laptop, on a phone and on paper."""

import io
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from pypdf import PdfReader

STAGE = "1200 simulated images of rods"
SHOWN = "dialog[open] img"


@pytest.fixture
def report(lab, tab):
    """Of an assay with 30 images, so that most are folded away. It was mailed by itself."""
    lineage = ", starting from weights trained on ".join([STAGE] * 7)
    lab.detector = replace(lab.detector, simulated=True, trained_on=lineage)
    lab.keypoints = None
    rows = []
    for dose, germinated in {0: 40, 0.25: 32, 1: 20, 4: 8, 9: 4}.items():
        for field in range(6):
            name = f"a long folder name for dose {dose}/field #{field}.png"
            lab.add(name, germinated + field % 3 - 1, 50)
            rows.append((name, "Azole", dose, "ppm", field % 3))
    assert lab.measure("--samples", lab.sheet(rows, "image compound dose unit replicate")) == 0
    tab.goto(shutil.copy(lab.out / "report.html", lab.folder / "mailed.html").as_uri())
    return tab


def in_view(tab, selector, downwards=True):
    box, screen = tab.locator(selector).first.bounding_box(), tab.viewport_size
    fits = box["y"] + box["height"] <= screen["height"] or not downwards
    return fits and box["x"] + box["width"] <= screen["width"]


def test_the_first_screen_has_the_result_and_its_check_on_a_laptop_and_a_phone(report):
    assert "EC50 for germination: Azole" in report.inner_text(".figure")
    assert "Unchecked" in report.inner_text(".check") and "simulated" in report.inner_text(".check")
    assert report.inner_text("#trust").count("simulated images of rods") == 1
    assert all(in_view(report, part) for part in (".figure", ".check", "#trust"))

    report.set_viewport_size({"width": 390, "height": 660})
    assert in_view(report, ".figure") and in_view(report, ".check")
    assert report.evaluate("document.documentElement.scrollWidth") == 390
    rate = "#treatments tbody td:nth-child(2)"
    assert report.inner_text(rate).startswith("80.0") and in_view(report, rate, downwards=False)
    report.wait_for_selector("#treatments .scroll.more")
    hint = "getComputedStyle(document.querySelector('#treatments .scroll'), '::before').content"
    assert "Scroll sideways" in report.evaluate(hint)


def test_printing_keeps_every_image(report):
    assert report.locator("#images details[open]").count() == 1
    pages = PdfReader(io.BytesIO(report.pdf())).pages
    text = " ".join(" ".join(page.extract_text().split()) for page in pages)
    assert text.count("50 spores,") == 30 and "binomial maximum likelihood" in text
    assert "Save as" not in text
    drawn = [picture.image.size for page in pages for picture in page.images]
    assert drawn.count((480, 360)) >= 15  # the fields that differ
    assert report.locator("#images details[open]").count() == 1


def test_pictures_zoom_step_and_lose_their_marks_and_plots_are_saved(report):
    def shown():
        report.wait_for_function(f"document.querySelector('{SHOWN}').src.startsWith('data:')")
        return report.get_attribute(SHOWN, "src")

    report.click("#treatments a:has-text('Azole 4 ppm')")
    report.click("details:target figure button")
    marked, width = shown(), report.locator(SHOWN).bounding_box()["width"]
    report.keyboard.press("+")
    report.click("text=Hide marks")
    assert shown() != marked and report.locator(SHOWN).bounding_box()["width"] > 1.4 * width
    report.keyboard.press("ArrowRight")
    assert "dose 4/field #" in report.inner_text("dialog span")
    assert report.inner_text("dialog span").startswith("20 of 30")
    report.keyboard.press("Escape")

    saved = {}
    for kind in ("svg", "png"):
        with report.expect_download() as download:
            report.click(f"#curves [data-save={kind}]")
        assert download.value.suggested_filename == f"rate_by_dose_azole.{kind}"
        saved[kind] = download.value.path()
    assert b"<svg" in saved["svg"].read_bytes()
    with Image.open(saved["png"]) as png:
        assert png.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert png.size == pytest.approx((5.6 * 300, 4 * 300), abs=3)
        assert png.convert("L").getextrema() == (0, 255)
