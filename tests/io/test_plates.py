import csv

import pytest
from openpyxl import Workbook, load_workbook

from mmspore.errors import UserError
from mmspore.io.tables.sheets import read_sheet
from mmspore.io.tables.starters import write_starter_sheet
from mmspore.io.tables.wells import find_wells, plate_positions

WELLS = ["A01", "A02", "B01", "B02"]
NAMES = [f"{well}_s{site}.tif" for well in WELLS for site in (1, 2)]
DOSES = [["Dose (ppm)", 1, 2, 3], ["A", "CK", 1], ["B", 0, 3]]
COMPOUNDS = [["compound", 1, 2, 3], ["A", "Teb", "Teb"], ["B", "Azo", "Azo"]]


@pytest.fixture
def read(tmp_path):
    def read(rows=None, names=NAMES, path=tmp_path / "map.csv"):
        if rows:
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
        return read_sheet(path, {name: tmp_path / name for name in names})

    return read


@pytest.mark.parametrize(
    "form",
    [
        "{row}{n:02}_s2.tif",
        "Well {row}{n}.png",
        "plate/{row}{n}/f1.png",
        "B05_{row}{n:02}_F0{n}.tif",
        "P1_{row}{n:02}f00d0.tif",
        "{row} - {n:02}(fld 1).tif",
        "r{number:02}c{n:02}f01p01.tiff",
        "plate.nd2/{row}{n:02}_p0{n}",
        "{small}{n}_f{n}.jpg",
        "img{number}{n}_{row}{n}.jpg",
    ],
)
def test_wells_are_found_in_names(form):
    names = [
        form.format(row=row, small=row.lower(), number=number, n=n)
        for number, row in enumerate("AB", 1)
        for n in (1, 2)
    ]
    assert list(plate_positions(names).values()) == [("", well) for well in WELLS]


def test_names_that_are_not_plainly_wells():
    assert not plate_positions(["f1.jpg", "f2.jpg"]) and not plate_positions(["A1.png", "x.png"])
    assert not plate_positions(["B05_24h.png", "B05_48h.png", "Bc12.png"])
    with pytest.raises(ValueError, match=r"which part of A1_C03.tif is the well \(A1, C03\)"):
        find_wells(["A1_C03.tif", "B2_D04.tif"])


LAYOUTS = {
    "well column": [
        ["Well", "compound", "Dose (ppm)"],
        *(["a1", "Teb", "CK"], ["A-2", "Teb", 1], ["Well B1", "Azo", 0], ["B02", "Azo", 3]),
    ],
    "grids": [*DOSES, [], *COMPOUNDS],
    "empty rows inside": [row for each in [*DOSES, *COMPOUNDS] for row in (each, [" "])],
    "no gap": [*DOSES, *COMPOUNDS],
    "side by side": [[*a, *[""] * (5 - len(a)), *b] for a, b in zip(DOSES, COMPOUNDS, strict=True)],
    "titles above": [
        ["Assay of 3 May"],
        *(row for grid in (DOSES, COMPOUNDS) for row in [grid[0][:1], ["", 1, 2, 3], *grid[1:]]),
    ],
    "more wells than images": [*DOSES, *COMPOUNDS, ["C", "Teb"]],
}


@pytest.mark.parametrize("rows", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_each_well_its_treatment(read, rows):
    sheet = read(rows)
    assert list(sheet["image"]) == NAMES
    assert sheet[::2][["well", "replicate", "compound", "dose", "unit"]].to_numpy().tolist() == [
        ["A01", "A01", "Teb", 0, "ppm"],
        ["A02", "A02", "Teb", 1, "ppm"],
        ["B01", "B01", "Azo", 0, "ppm"],
        ["B02", "B02", "Azo", 3, "ppm"],
    ]


def test_a_worksheet_for_each_variable_with_merged_cells(read, tmp_path):
    book = Workbook()
    for grid in (DOSES, COMPOUNDS):
        page = book.create_sheet(grid[0][0])
        for row in [[None, 1, 2, 3], *grid[1:]]:
            page.append(row)
    page.merge_cells("B2:C2")
    book.save(tmp_path / "map.xlsx")
    sheet = read(path=tmp_path / "map.xlsx")[::2]
    assert list(sheet["compound"]) == ["Teb", "Teb", "Azo", "Azo"] and sheet["dose"].sum() == 4


def test_faults_name_the_well(read):
    with pytest.raises(UserError, match="well B02: dose 'high' is not a number"):
        read([*DOSES[:2], ["B", 0, "high"]])
    with pytest.raises(UserError, match=r"no well for B02_s1.tif, B02_s2.tif. Write 'empty'"):
        read([*DOSES[:2], ["B", 0]])
    assert set(read([*DOSES[:2], ["B", 0, "Empty"]])["well"]) == set(WELLS[:3])
    with pytest.raises(UserError, match="this grid of wells has no name"):
        read([["", 1, 2], *DOSES[1:]])
    with pytest.raises(UserError, match="row 5: these wells are in no grid"):
        read([*DOSES, ["compound"], *COMPOUNDS[1:]])


def test_a_list_is_not_taken_for_a_grid(read):
    rows = [["image", "compound", "dose", "replicate"], ["x", "Teb", 1, 2], ["y", "A", 1, 2]]
    assert list(read(rows, ["x.png", "y.png"])["compound"]) == ["Teb", "A"]


TWO_PLATES = [f"day{3 - n}/plate{n}/{well}.tif" for n in (1, 2) for well in WELLS]


def test_two_plates_never_share_one_map(read):
    with pytest.raises(UserError, match="cannot tell which plate each image is of"):
        read(DOSES, TWO_PLATES)
    sheet = read(
        [["plate", 1], *DOSES, ["Plate 2"], DOSES[0], ["A", 0, 5], ["B", 0, 7]], TWO_PLATES
    )
    assert list(sheet["dose"]) == [0, 1, 0, 3, 0, 5, 0, 7] and sheet["replicate"].is_unique


def test_a_folder_and_a_well_together_name_the_images(read):
    rows = [[f"day{n}", well, n] for n in (2, 1) for well in WELLS]
    assert list(read([["folder", "well", "time"], *rows], TWO_PLATES)["time"]) == [2] * 4 + [1] * 4


@pytest.mark.parametrize("names", [NAMES, TWO_PLATES])
@pytest.mark.parametrize("file", ["map.csv", "map.xlsx"])
def test_the_starter_grids_once_filled_in_are_a_sheet(read, tmp_path, names, file):
    write_starter_sheet(names, path := tmp_path / file)
    with pytest.raises(UserError, match="its grids are empty"):
        read(names=names, path=path)
    if file.endswith("csv"):
        rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    else:
        rows = list(map(list, load_workbook(path).active.values))
    for at in [at for at, row in enumerate(rows) if row[0] == "dose"]:
        rows[at + 1][1:3], rows[at + 2][1:3] = (0, 1), (2, 3)
    sheet = read(rows, names)
    assert dict(zip(sheet["well"], sheet["dose"], strict=True)) == {
        w: n for n, w in enumerate(WELLS)
    }
