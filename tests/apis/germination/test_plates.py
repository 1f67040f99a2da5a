"""A 96-well plate from its folder and map to EC50s, and spores per mL."""

import pytest
from openpyxl import load_workbook

from mmspore.apis.germination import germination, starter_sheet
from mmspore.simulation.assays import AssayDesign, write_assay

DOSES = (0, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100)
EC50S = {"Boscalid": 0.3, "Fluopyram": 3}


def add_plate(folder):
    """Four rows of wells for each compound, and a column for each dose."""
    folder.mkdir()
    for seed, (rows, ec50) in enumerate(zip(("ABCD", "EFGH"), EC50S.values(), strict=True)):
        made = folder.with_name(rows)
        settings = dict(size=(256, 256), diameter=(12, 12), spores=(28, 32), optics="bright")
        counts = write_assay("botrytis", made, seed, AssayDesign(DOSES, 4, ec50), 1, **settings)
        for well in counts.itertuples():
            name = f"assay_{rows[well.replicate - 1]}{DOSES.index(well.dose) + 1:02}_s1.jpg"
            next(made.rglob(well.image)).rename(folder / name)


def fill_in_starter(images, path):
    starter_sheet([images], path)
    book = load_workbook(path)
    tops = {cell.value: cell.row for cell in book.active["A"]}
    for row in range(1, 9):
        for column, dose in enumerate(DOSES, 2):
            values = dict(compound=list(EC50S)[row > 4], dose=dose, unit="mg/L")
            for variable, value in values.items():
                book.active.cell(tops[variable] + row, column, value)
    book.save(path)
    return path


TOO_SMALL = pytest.mark.xfail(reason="on bodies of 12 px it reads an EC50 of 0.3 as 0.19")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "model", ["botrytis_boxes", pytest.param("botrytis", marks=[pytest.mark.slow, TOO_SMALL])]
)
def test_a_simulated_plate_goes_from_its_folder_and_map_to_ec50s(tmp_path, model):
    add_plate(images := tmp_path / "plate")
    samples = fill_in_starter(images, tmp_path / "map.xlsx")
    result = germination([images], tmp_path / "out", model, samples=samples, tables_only=True)
    curves = result.curves.set_index("compound")
    assert curves["ec50"].to_dict() == pytest.approx(EC50S, rel=0.3)
    assert set(curves["interval"]) == {"between replicates"}
    assert list(result.treatments["replicates"]) == [4] * 24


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
