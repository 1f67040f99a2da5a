"""The page of `review`, driven in a browser."""

import json
import shlex
import threading
from dataclasses import replace

import pytest

from mmspore.cli.main import main
from mmspore.inference.spec import ModelSpec
from mmspore.pipeline import learning
from mmspore.records import Objects
from mmspore.review.server import Server
from mmspore.review.workspace import Workspace

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.heavy


@pytest.fixture
def review(tab):
    """Opens a folder's page in the tab, and gives its address."""
    started = []

    def review(folder):
        server = Server(workspace := Workspace(folder))
        started.append((server, workspace))
        threading.Thread(target=server.run, daemon=True).start()
        tab.set_default_timeout(60_000)
        tab.goto(server.address)
        tab.locator("#viewer img").wait_for()
        return server.address

    yield review
    tab.goto("about:blank")
    for server, workspace in started:
        server.close()
        workspace.results.close()


def on_screen(tab, x, y):
    picture = tab.locator("#viewer img")
    box, width = picture.bounding_box(), picture.evaluate("picture => picture.naturalWidth")
    return box["x"] + x * box["width"] / width, box["y"] + y * box["width"] / width


def click(tab, x, y, key=None):
    tab.mouse.click(*on_screen(tab, x, y))
    if key:
        tab.keyboard.press(key)


def drag(tab, start, end):
    tab.mouse.move(*on_screen(tab, *start))
    tab.mouse.down()
    tab.mouse.move(*on_screen(tab, *end), steps=2)
    tab.mouse.up()


def has_marks(tab):
    return tab.locator("canvas").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    )


def report(tab):
    with tab.context.expect_page(timeout=120_000) as opened:
        tab.get_by_role("button", name="Update the report").click()
    return opened.value.locator("body")


def test_from_bare_images_to_a_corrected_report(lab, tab, review):
    lab.keypoints = None
    lab.add("<img src=x>.png", 4)
    lab.add("b.png", 6)
    review(lab.images)
    expect(tab.locator("#name")).to_have_text("<img src=x>.png")
    expect(tab.locator("#measure")).to_be_disabled()
    drag(tab, (30, 11), (10, 5))
    drag(tab, (200, 200), (220, 220))
    click(tab, 210, 210)
    expect(tab.locator("#found")).to_have_text("Found 10 spores here, 40% germinated.")
    sheet = lab.sheet([("<img src=x>.png", "<b>"), ("b.png", "control")], "image compound")
    tab.set_input_files("#upload", sheet)
    expect(tab.locator("#command")).to_contain_text("--samples")
    command = shlex.split(tab.locator("#command").inner_text())
    with open(command[command.index("--examples") + 1]) as examples:  # noqa: PTH123
        (shape,) = json.load(examples)["shapes"]
    assert [*shape["points"][0], *shape["points"][1]] == pytest.approx([10, 5, 30, 11], abs=1)

    tab.click("#measure")
    expect(tab.locator("#groups")).to_contain_text("<b> 10 spores40.0%")
    click(tab, 20, 8, "n")
    expect(report(tab)).to_contain_text("1 edit by a person")
    assert main([*command[1:], "--tables-only"]) == 0
    rates = lab.read("images", lab.images / "mmspore_results")["rate"]
    assert sorted(rates) == [40, 50]


def test_each_edit_reaches_the_figures_and_a_second_tab(lab, tab, review):
    lab.tables("--samples", lab.add_assay())
    second = tab.context.new_page()
    second.goto(review(lab.out))
    tab.bring_to_front()
    count, curve = tab.locator("#count"), tab.locator("#curves")
    expect(curve).to_contain_text("EC50 1 ppm")
    before = curve.inner_text()
    tab.mouse.dblclick(*on_screen(tab, 20, 8))
    expect(count).to_have_text("50 spores, 76% germinated")
    expect(curve).not_to_have_text(before, use_inner_text=True)
    click(tab, 170, 8, "x")
    expect(count).to_contain_text("49 spores")
    tab.keyboard.press("a")
    drag(tab, (200, 250), (220, 256))
    expect(count).to_have_text("50 spores, 74% germinated")
    tab.keyboard.press("t")
    click(tab, 260, 253)
    expect(tab.locator("#object-facts")).to_contain_text("Tube 40")
    expect(count).to_have_text("50 spores, 76% germinated")
    tab.keyboard.press("c")
    expect(second.locator("#check")).to_have_attribute("aria-pressed", "true")
    expect(second.locator("#count")).to_have_text("50 spores, 76% germinated")
    for _ in range(5):
        second.keyboard.press("Control+z")
    expect(count).to_have_text("50 spores, 78% germinated")
    second.close()
    expect(curve).to_have_text(before, use_inner_text=True)


def test_looking_through_fields_and_time(lab, tab, review):
    rows = [(f"{well}{time}.png", well, time) for time in (1, 2) for well in "ab"]
    for number, (name, *_) in enumerate(rows):
        lab.add(name, number)
    lab.tables("--samples", lab.sheet(rows, "image replicate time"))
    review(lab.out)
    fitted = on_screen(tab, 100, 100)
    tab.mouse.move(*fitted)
    tab.mouse.wheel(0, -200)
    expect(tab.locator("#frames")).to_contain_text("Time 1 of 2")
    drag(tab, (200, 200), (230, 220))
    moved = on_screen(tab, 100, 100)
    assert moved[0] > fitted[0] + 40
    tab.keyboard.press("ArrowDown")
    expect(tab.locator("#name")).to_have_text("a2.png")
    assert on_screen(tab, 100, 100) == moved
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#name")).to_have_text("b2.png")
    assert has_marks(tab)
    tab.keyboard.press("m")
    assert not has_marks(tab)


def test_the_queue_and_the_blind_check_take_a_key_each(lab, tab, review):
    lab.add("a.png", 4, 6)
    lab.tables()
    review(lab.out)
    tab.get_by_role("button", name="Doubtful").click()
    for number, key in ((6, "g"), (5, "Enter"), (4, "x"), (3, "z"), (4, "ArrowRight")):
        expect(tab.locator("#object-name")).to_have_text(f"Spore {number}")
        tab.keyboard.press(key)
    expect(tab.locator("#groups")).to_contain_text("6 spores83.3%")

    tab.get_by_role("button", name="Blind check").click()
    tab.click("#blind-begin")
    for place in range(6):
        expect(tab.locator("#blind-place")).to_have_text(f"{place + 1} of 6")
        expect(tab.locator("#blind-question")).to_have_attribute("aria-busy", "false")
        expect(tab.locator("#groups")).to_be_hidden()
        tab.keyboard.press("g")
    expect(tab.locator("#blind-result")).to_contain_text("4 of 6 spores")
    expect(report(tab)).to_contain_text("4 of 6 random spores")


def test_a_better_model_is_offered_and_keeps_the_edits(lab, tab, review, monkeypatch):
    def train(start, folder, *_):
        lab.truth[:] = [objects[1:] for objects in lab.truth]
        (folder / "best.pth").write_bytes(b"new weights")
        return folder / "best.pth"

    monkeypatch.setattr(learning, "_train", train)
    for number in range(4):
        lab.add(f"{number}.png", 2 + number)
    lab.weights.with_suffix(".pth").touch()
    lab.tables()
    review(lab.out)
    for number in range(3):
        expect(tab.locator("#name")).to_have_text(f"{number}.png")
        expect(tab.locator("#learn")).to_be_disabled()
        click(tab, 20, 8, "x")
        tab.keyboard.press("c")
        tab.keyboard.press("ArrowRight")
    tab.click("#learn")
    expect(tab.locator("#learn-text")).to_contain_text("made 0 mistakes, and the present one 1")
    tab.click("#learn-adopt")
    expect(tab.locator("#groups")).to_contain_text("36 spores")
    expect(tab.locator("#list .checked")).to_have_count(3)


def test_a_stem_section_is_corrected_in_the_same_way(lab, tab, review):
    lab.add("a.png", 0)
    boxes = [(60, 40, 70, 50), (80, 40, 90, 50), (110, 180, 130, 200), (20, 20, 220, 220)]
    lab.truth[0] = Objects(boxes, [0, 0, 1, 3])
    spec = ModelSpec("detection", ("small", "big", "in", "out"), None, (64, 64))
    lab.detector, lab.keypoints = replace(spec, nested=True), None
    arguments = "bundles", lab.images, "--model", lab.weights, "--out", lab.out, "--tables-only"
    assert main(list(map(str, arguments))) == 0
    review(lab.out)
    click(tab, 65, 45, "2")
    expect(tab.locator("#groups")).to_contain_text("1.0 small, 2.0 big")
    tab.keyboard.press("a")
    click(tab, 150, 60)
    expect(report(tab)).to_contain_text("2 edits by a person")
    assert lab.read("sections")[["small_bundles", "big_bundles"]].values.tolist() == [[2, 2]]
