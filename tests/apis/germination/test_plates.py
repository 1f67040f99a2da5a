"""A 96-well plate from its folder and map to EC50s, and spores per mL."""

import numpy as np
import pytest
from openpyxl import load_workbook

from mmspore.io.images import write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.records import Field, ImageRef, Objects
from mmspore.simulation.assays import AssayDesign, draw_counts

DOSES = (0, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100)
EC50S = {"Boscalid": 0.3, "Fluopyram": 3}


def add_plate(folder, seed):
    """Four rows of wells for each compound, and a column for each dose. Wells are 64 px wide."""
    rng = np.random.default_rng(seed)
    for rows, ec50 in zip(("ABCD", "EFGH"), EC50S.values(), strict=True):
        for well in draw_counts(rng, AssayDesign(DOSES, 4, ec50), 1, (40, 49)).itertuples():
            name = f"assay_{rows[well.replicate - 1]}{DOSES.index(well.dose) + 1:02}_s1.png"
            index = np.arange(well.total)
            corners = 4.0 + 8 * np.stack([index % 7, index // 7], axis=1)
            objects = Objects(np.hstack([corners, corners + 5]), index >= well.germinated)
            write_image(folder / name, np.full((64, 64, 3), 200, np.uint8))
            field = Field(name, ImageRef(folder / name), 64, 64, ("Ag", "Ng"), objects)
            write_labelme(field, (folder / name).with_suffix(".json"))


def fill_in_starter(lab):
    path = lab.folder / "plate.xlsx"
    assert lab.command(lab.images, "--starter-sheet", path) == 0
    book = load_workbook(path)
    tops = {cell.value: cell.row for cell in book.active["A"]}
    for row in range(1, 9):
        for column, dose in enumerate(DOSES, 2):
            values = dict(compound=list(EC50S)[row > 4], dose=dose, unit="mg/L")
            for variable, value in values.items():
                book.active.cell(tops[variable] + row, column, value)
    book.save(path)
    return path


@pytest.mark.parametrize("seed", [0, 1])
def test_a_plate_goes_from_its_folder_and_map_to_ec50s(lab, seed):
    add_plate(lab.images, seed)
    options = "--samples", fill_in_starter(lab), "--out", lab.out, "--tables-only"
    assert lab.command(lab.images, "--from-labels", *options) == 0
    curves = lab.read("curves").set_index("compound")
    assert curves["ec50"].to_dict() == pytest.approx(EC50S, rel=0.25)
    assert set(curves["interval"]) == {"between replicates"}
    assert list(lab.read("treatments")["replicates"]) == [4] * 24


def test_the_report_draws_the_plate_and_leaves_out_an_empty_well(lab, tab):
    for well, germinated in dict(A01=9, A02=4, B01=8, B02=2, B03=5).items():
        lab.add(f"{well}.png", germinated)
    (lab.folder / "map.csv").write_text("compound,1,2,3\nA,CK,<b>,\nB,CK,<b>,empty\n")
    assert lab.measure("--samples", lab.folder / "map.csv") == 0
    assert list(lab.read("treatments")["rate"]) == [85, 30]
    tab.goto((lab.out / "report.html").as_uri())
    assert tab.locator("#plates td").all_inner_texts() == ["90", "40", "", "80", "20", ""]
    assert tab.locator("#plates .control").count() == 2
    assert tab.locator("#plates [title^=A02]").get_attribute("title") == "A02: <b>, 10 spores"


def test_spores_per_ml(lab):
    lab.add("a.png", 4, 15)
    lab.add("b.png", 4, 27)
    sheet = lab.sheet(
        [("a.png", "B05", 1, 20), ("b.png", "B05", 2, 10)], "image isolate rep dilution"
    )
    options = "--samples", sheet, "--chamber-depth", "0.1mm"
    assert lab.measure(*options) == 2 and "--um-per-px" in lab.printed and lab.loads == 0
    assert lab.measure(*options, "--um-per-px", 0.5) == 0
    (row,) = lab.read("concentration").to_dict("records")
    # The frame is half a body inside the image, which leaves out the top row of three spores.
    volume_ml = 460 * 340 * 0.5**2 * 100 / 1e12
    assert (row["spores"], row["volume_ul"]) == (36, pytest.approx(2000 * volume_ml))
    assert row["spores_per_ml"] == pytest.approx(36 / (volume_ml / 20 + volume_ml / 10))
    assert row["spores_per_ml_lower"] < row["spores_per_ml"] < row["spores_per_ml_upper"]
    assert "B05: 6.14e+07 spores per mL" in lab.printed
    assert "6.14e+07" in (lab.out / "report.html").read_text("utf-8")
