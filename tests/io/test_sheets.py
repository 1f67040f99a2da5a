import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

from mmspore.errors import UserError
from mmspore.io.tables.image_names import ImageFinder
from mmspore.io.tables.sheets import read_hand_counts, read_sheet
from mmspore.io.tables.starters import write_starter_sheet

CLEAN = "image,compound,dose,unit\nck.png,CK,0,ppm\na.png,Teb,0.435,ppm\nb.png,Teb,1250,ppm\n"
EXPECTED = {
    "image": ["ck.png", "a.png", "b.png"],
    "compound": ["CK", "Teb", "Teb"],
    "dose": [0, 0.435, 1250],
    "unit": ["ppm"] * 3,
}


@pytest.fixture
def read(tmp_path):
    def read(text, names=EXPECTED["image"], reader=read_sheet, **options):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8", newline="")
        images = {name: tmp_path / "images" / name for name in names}
        return reader(tmp_path / "sheet.csv", images, **options)

    return read


SEMICOLONS = CLEAN.replace(",", ";").replace("0.435", "0,435")
SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1250", "1.250"),
    "thousands spaces": SEMICOLONS.replace("1250", "1\xa0250,0"),
    "thousands commas": CLEAN.replace("1250", '"1,250"'),
    "quoted decimal comma": CLEAN.replace("0.435", '"0,435"'),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "Dose": CLEAN.replace("dose", "Dose "),
    "DOSE": CLEAN.replace("dose", "DOSE"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Assay of 3 May, image and dose list\n\n" + CLEAN,
    "unit in the heading": CLEAN.replace(",unit", " (ppm)").replace(",ppm", ""),
    "unit in the cells": "image,compound,dose\nck.png,CK,0\na.png,Teb,.435 ppm\nb.png,Teb,1250ppm",
    "blank dose of a named control": CLEAN.replace("CK,0,ppm", "CK,,"),
    "a name in another case": CLEAN.replace("Teb,1250,ppm", "TEB,1.25e3,PPM"),
    "a name with a full stop": CLEAN.replace("Teb,1250", "Teb.,1250"),
    "a separator line": "sep=;\n" + SEMICOLONS,
    "empty columns": CLEAN.replace("unit\n", "unit,time,\n"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_gives_the_clean_result(read, text):
    assert read(text).to_dict("list") == EXPECTED


def test_xlsx_gives_the_clean_result(tmp_path):
    book = Workbook()
    rows = [["Image", "Compound", "Dose", "Unit"], *zip(*EXPECTED.values(), strict=True)]
    for row in [["Assay"], [], *rows]:
        book.active.append([None, *row])
    book.save(tmp_path / "sheet.xlsx")
    images = {name: tmp_path / name for name in EXPECTED["image"]}
    assert read_sheet(tmp_path / "sheet.xlsx", images).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("0.435,ppm\nb.png,Teb,1250", '5,ppm\nb.png,Teb,"1,250"', "row 4: dose '1,250' is ambig"),
        ("0.435", "0,435", "row 3: more cells"),
        ("0.435", "", "row 3: the dose is blank"),
        ("0.435", "about 1", "row 3: dose 'about 1' is not a number"),
        ("0.435", "10²", "row 3: dose '10²' is not a number"),
        ("0.435", "-1", "row 3: the dose is negative"),
        ("0.435", "1O", "mixed dose units: O and ppm"),
        ("1250,ppm", "1250,µM", r"row \d: mixed dose units"),
        ("a.png,Teb", "a.png,", "row 3: the compound is blank"),
        ("CK,0", "DMSO,0.1", "row 2: named as a control"),
        ("b.png,Teb,1250,ppm\n", "", "no row for b.png"),
        ("b.png", "c.png", "row 4: no image matches c.png"),
        ("b.png", "*.png", "rows 3, 4: a.png is in two rows"),
    ],
)
def test_faults_are_refused_by_row(read, old, new, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN.replace(old, new))


def test_a_letter_typed_for_a_digit_is_no_unit(read):
    with pytest.raises(UserError, match="row 3: the dose holds text"):
        read("image,dose\nck.png,0\na.png,1O\nb.png,100\n")


@pytest.mark.parametrize("word", ["CK", "control", "DMSO", "Solvent control"])
def test_a_control_word_in_the_dose_column_is_dose_0(read, word):
    sheet = read(CLEAN.replace("CK,0", f"Teb,{word}"))
    assert sheet.loc[0, ["dose", "control_name"]].tolist() == [0, word]


def test_other_columns_are_carried_through_as_typed(read):
    sheet = read(
        "image,Isolate,Plate No,µm/px\na.png,007,1.10,0.5\nb.png,=A1,,\n", ["a.png", "b.png"]
    )
    assert sheet[["isolate", "Plate No"]].to_numpy().tolist() == [["007", "1.10"], ["=A1", ""]]
    assert sheet["um_per_px"].fillna(-1).tolist() == [0.5, -1]


NAMES = ["d1/r1/a.png", "d1/r1/b[1].png", "d10/r1/a.png", unicodedata.normalize("NFD", "é/c.JPG")]


@pytest.mark.parametrize(
    "written, matched",
    [
        ("d1", [0, 1]),
        (".\\d1\\r1\\", [0, 1]),
        ("images/d10", [2]),
        ("d1*", [0, 1, 2]),
        ("d1/*/a.png", [0]),
        ("**/a.png", [0, 2]),
        ("*.png", [0, 1, 2]),
        ("b[1].png", [1]),
        ("é/c.jpg", [3]),
        ("c", [3]),
        ("C:\\Users\\lab\\d10\\r1\\a.png", [2]),
    ],
)
def test_an_image_cell_is_a_path_folder_or_glob(read, written, matched):
    sheet = read(f"image,dose\n{written},1\n", NAMES, optional=NAMES)
    assert list(sheet["image"]) == [NAMES[number] for number in matched]


@pytest.mark.parametrize("written", ["a.png", "r1"])
def test_a_name_in_two_folders_is_ambiguous(read, written):
    with pytest.raises(UserError, match=f"row 2: {written} is ambiguous"):
        read(f"image,dose\n{written},1\n", NAMES, optional=NAMES)


@pytest.mark.parametrize("file", ["sheet.csv", "sheet.xlsx"])
def test_the_starter_sheet_reads_back_and_is_never_overwritten(tmp_path, file):
    names = ["=a.png", "Prøve 1/孢子.png"]
    write_starter_sheet(names, tmp_path / file)
    images = {name: tmp_path / name for name in names}
    with pytest.raises(UserError, match="Fill it in, and save it"):
        read_sheet(tmp_path / file, images)
    if file.endswith("xlsx"):
        book = load_workbook(tmp_path / file)
        assert book.active["A2"].data_type == "s"
        book.active["E2"] = book.active["E3"] = 2
        book.save(tmp_path / file)
    else:
        pd.read_csv(tmp_path / file).assign(dose=2).to_csv(tmp_path / file, index=False)
    assert read_sheet(tmp_path / file, images).to_dict("list") == {"image": names, "dose": [2, 2]}
    with pytest.raises(UserError, match="exists already"):
        write_starter_sheet(names, tmp_path / file)


def test_hand_counts_leave_out_what_was_not_scored(read):
    counts = read("image,spores,germinated\na.png,20,5\nb.png,,\n", reader=read_hand_counts)
    expected = pd.DataFrame({"image": ["a.png"], "spores": [20], "germinated": [5]})
    pd.testing.assert_frame_equal(counts, expected)
    with pytest.raises(UserError, match="row 2: names several images"):
        read("image,spores,germinated\n*.png,20,5\n", reader=read_hand_counts)


@pytest.mark.parametrize(
    "heading, cell",
    [("um_per_px", "1000 nm"), ("µm/px", "0.001 mm/px"), ("um_per_px (nm)", "1000")],
)
def test_a_calibration_is_converted_to_microns(read, heading, cell):
    assert list(read(f"image,{heading}\n*.png,{cell}\n")["um_per_px"]) == [1] * 3
    with pytest.raises(UserError, match="row 2: um_per_px is in px/µm"):
        read("image,um_per_px\n*.png,2 px/µm\n")


def test_hand_counts_are_read_as_count_tables_are(read):
    text = "File,Germinated,Ungerminated\na.png,5,15\nb.png,n.d.,n.d.\nTotal,5,15\n"
    counts = read(text, reader=read_hand_counts)
    assert counts.to_dict("list") == {"image": ["a.png"], "germinated": [5], "spores": [20]}


def test_a_pattern_is_tried_only_on_images_that_hold_its_text():
    names = [f"slide{n}_{field}.png" for n in range(300) for field in "ab"]
    finder = ImageFinder({name: Path("/images") / name for name in names}, Path("/"))
    assert finder.find("*de17_*") == ["slide17_a.png", "slide17_b.png"]
    assert len(finder._exact._candidates("*de17_*")) == 2
