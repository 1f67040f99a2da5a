import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from mmspore.assay import spore_table
from mmspore.io.results.folder import ResultFolder


@pytest.fixture
def three(lab):
    for name, germinated in (("a.png", 2), ("a.bmp", 5), ("sub/a.png", 8)):
        lab.add(name, germinated)
    return lab


def contents(lab):
    return {name: (lab.out / name).read_bytes() for name in lab.files()}


def test_images_that_share_a_name_stay_apart(three):
    assert three.measure() == 0
    assert three.read("images")[["image", "rate"]].values.tolist() == [
        ["a.bmp", 50],
        ["a.png", 20],
        ["sub/a.png", 80],
    ]
    assert three.files() >= {
        *("overlays/a.png.jpg", "overlays/a.bmp.jpg", "overlays/sub/a.png.jpg"),
        *("labels/a.png.json", "labels/a.bmp.json", "labels/sub/a.json"),
    }


def test_a_bad_image_gets_a_status_and_the_rest_are_measured(three):
    (three.images / "cut.png").write_bytes((three.images / "a.png").read_bytes()[:200])
    (three.images / "Thumbs.db").write_bytes(b"x")
    assert three.measure() == 1
    images = three.read("images").set_index("image")
    assert images["status"].str.startswith("failed").tolist() == [False, False, True, False]
    assert images.loc["cut.png", ["spores", "germinated", "rate"]].isna().all()
    assert three.read("treatments")["spores"].sum() == 30
    assert "cut.png" in (three.out / "report.html").read_text(encoding="utf-8")


def test_a_failed_control_is_missing_and_not_zero(lab):
    lab.add("dosed.png", 5)
    (lab.images / "control.png").write_bytes(b"")
    sheet = lab.sheet([("control.png", 0), ("dosed.png", 1)], "image dose")
    assert lab.measure("--samples", sheet) == 1
    control, dosed = lab.read("treatments").to_dict("records")
    assert np.isnan([control["spores"], control["rate"], dosed["inhibition"]]).all()
    assert "no_control" in dosed["flags"]


def test_a_run_with_no_readable_image_is_refused(lab):
    lab.images.mkdir()
    assert lab.tables() == 2 and "no images" in lab.printed
    (lab.images / "a.png").write_bytes(b"")
    assert lab.tables() == 2 and "a.png" in lab.printed


def test_a_new_rule_or_sheet_needs_no_model(lab):
    lab.add("long.png", 4, tube=1)
    lab.add("short.png", 4, tube=0.2)
    lab.tables()
    lab.tables("--min-tube", "0.5x", "--samples", lab.sheet([("*.png", "B05")], "image isolate"))
    assert (lab.loads, lab.calls) == (1, 2)
    assert lab.read("images")["rate"].tolist() == [40, 0]


def test_a_changed_image_model_or_setting_is_measured_again(three):
    three.tables()
    before = (three.images / "a.bmp").stat()
    three.add("a.bmp", 9)
    os.utime(three.images / "a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    three.tables()
    assert (three.calls, three.read("images")["rate"][0]) == (4, 90)
    three.tables("--score", 0.5)
    three.weights.write_bytes(b"other weights")
    three.tables()
    assert three.calls == 10


def test_a_damaged_record_is_measured_again(three):
    three.tables()
    record = next(three.out.rglob("found/*.safetensors"))
    record.write_bytes(record.read_bytes()[:100])
    assert three.tables() == 0
    assert (three.calls, three.read("images")["rate"].tolist()) == (4, [50, 20, 80])


def test_a_stopped_run_leaves_no_table_and_goes_on_where_it_was(lab):
    for number in range(10):
        lab.add(f"{number}.png", number)
    lab.stop_after = 4
    assert lab.measure() == 130
    assert not any(name.endswith((".csv", "run.json")) for name in lab.files())
    lab.stop_after = None
    assert lab.tables() == 0
    assert (lab.calls, lab.read("images")["germinated"].tolist()) == (10, list(range(10)))


@pytest.mark.parametrize("inside", ["results", "."])
def test_results_inside_the_input_folder_are_not_read_as_input(three, inside):
    three.out = three.images / inside
    assert (three.measure(), three.tables()) == (0, 0)
    assert len(three.read("images")) == 3


def test_a_locked_table_gives_an_error_and_leaves_the_earlier_results_whole(three, monkeypatch):
    three.tables()
    before, replace = contents(three), Path.replace

    def locked(source, target):
        if three.out / "images.csv" in (source, target):
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert three.tables("--min-tube", "1x") == 2
    assert "images.csv" in three.printed and "close it" in three.printed
    assert contents(three) == before
    assert (three.tables("--min-tube", "1x"), three.calls) == (0, 3)


def test_stale_results_go_and_the_users_own_files_stay(three):
    three.measure()
    (three.out / "overlays/mine.jpg").write_bytes(b"mine")
    (three.images / "sub/a.png").unlink()
    three.tables()
    assert {name for name in three.files() if not name.endswith(".csv")} == {
        *("run.json", "overlays/mine.jpg", "overlays/a.png.jpg", "overlays/a.bmp.jpg"),
        *("labels/a.png.json", "labels/a.bmp.json"),
    }
    three.tables("--min-tube", "1x")
    assert "overlays/a.png.jpg" not in three.files() and "labels/a.png.json" in three.files()
    three.tables("--score", 0.5)
    assert not (three.out / "labels").exists()


def test_a_sheet_named_like_a_result_is_not_replaced(three):
    three.out = three.folder
    sheet = three.sheet([(".", "B05")], "image isolate", name="images.csv")
    assert three.tables("--samples", sheet) == 2
    assert "B05" in sheet.read_text()


def test_memory_stays_level(lab, monkeypatch):
    monkeypatch.setattr(spore_table, "_ROWS_A_FRAME", 500)
    peaks = []
    for images in (4, 4, 24):
        for number in range(len(lab.truth), images):
            lab.add(f"{number}.png", 5, total=60)
        lab.out = lab.folder / f"out{len(peaks)}"
        tracemalloc.start()
        lab.tables()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The first run also imports modules. Keeping the images would take 10 MB more.
    assert peaks[2] - peaks[1] < 2e6


def test_a_second_run_is_refused_while_the_first_writes(lab):
    lab.add("a.png", 4)
    with ResultFolder(lab.out).claimed():
        assert lab.measure("--tables-only") == 2
    assert "another run is writing" in lab.printed
    assert not (lab.out / "images.csv").exists()
    assert lab.measure("--tables-only") == 0
