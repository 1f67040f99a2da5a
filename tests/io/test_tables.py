import codecs
import csv
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.utils import get_column_letter

from mmspore.errors import UserError
from mmspore.io.tables import grids as tables
from mmspore.io.tables.cells import write_table
from mmspore.io.tables.layout import read_table


def read(path):
    return read_table(path, ["name"], {"name": ()}).cells


def raw_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=A1", "+x", "-1+2", "@SUM(1)", "-20", "<b>x</b>", "Prøve 1/孢子.png"]
    write_table(pd.DataFrame({"name": names, "=B2": -1.5}), tmp_path / "t.csv")
    header, *rows = raw_rows(tmp_path / "t.csv")
    assert header == ["name", "'=B2"]
    assert [row[0] for row in rows] == ["'=A1", "'+x", "'-1+2", "'@SUM(1)", *names[4:]]
    assert {row[1] for row in rows} == {"-1.5"}
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8)


def test_parts_share_one_header_and_missing_values_are_blank(tmp_path):
    part = pd.DataFrame({"name": ["=a", None], "n": pd.array([3, None], "Int64"), "x": [None, 0.1]})
    write_table([part, part], tmp_path / "t.csv")
    rows = [["'=a", "3", ""], ["", "", "0.1"]]
    assert raw_rows(tmp_path / "t.csv") == [["name", "n", "x"], *rows, *rows]
    assert part["name"][0] == "=a"


@given(st.lists(st.text("='+-@\",;aø孢1.", min_size=1), min_size=1))
def test_written_text_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame({"name": names, "n": 1}), path)
    assert list(read(path)["name"]) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_that_excel_saves(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("name\tunit\r\nPrøve\tµg\r\n".encode(encoding))
    assert read(tmp_path / "t.csv").to_numpy().tolist() == [["Prøve", "µg"]]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("t.csv", b"", "no column is headed 'name'"),
        ("t.csv", b"name,n\n", "no rows below the header"),
        ("t.csv", b"name,Name\na,b\n", "two columns are headed 'name'"),
        ("t.csv", b"name,dose\na,1\nb,0,435\n", "row 3: more cells than headings"),
        ("t.csv", b'name,note\na,"odd\nb,\nc,\n', "row 2: a quotation mark is not closed"),
        ("t.xlsx", b"PK\3\4 cut short", "not a readable xlsx"),
        ("t.csv", None, "cannot read it"),
        ("t.csv", b"name" + b"," * 20_000, "past the limit of .* 16,384 columns"),
        ("t.csv", b"name" + b"," * 10_000 + b"\na" * 1001, "10,000,000 cells"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_tables_are_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_a_workbook_may_hold_notes_but_not_one_table_twice(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    book.create_sheet("first").append(["name"])
    book["first"].append(["a"])
    book.save(tmp_path / "t.xlsx")
    assert list(read(tmp_path / "t.xlsx")["name"]) == ["a"]
    book.copy_worksheet(book["first"]).title = "second"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(UserError, match="worksheets first, second hold the same table"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize("cells", [[(2**20 + 1, 1)], [(row, 16_000) for row in range(2, 700)]])
def test_a_small_workbook_with_far_off_cells_is_refused(tmp_path, cells):
    book = Workbook()
    book.active.append(["name"])
    book.save(tmp_path / "plain.xlsx")
    rows = "".join(
        f'<row r="{row}"><c r="{get_column_letter(column)}{row}"><v>1</v></c></row>'
        for row, column in cells
    )
    with ZipFile(tmp_path / "plain.xlsx") as plain, ZipFile(tmp_path / "t.xlsx", "w") as grown:
        for name in plain.namelist():
            grown.writestr(name, plain.read(name).decode().replace("</row>", "</row>" + rows))
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path / "t.xlsx")


def test_a_workbook_is_judged_by_its_unpacked_size(tmp_path):
    with ZipFile(tmp_path / "t.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(tables.MAX_BYTES + 1))
    with pytest.raises(UserError, match="past the limit of 50 MB"):
        read(tmp_path / "t.xlsx")


def test_an_oversized_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    (tmp_path / "t.csv").write_text("name\n" + "a\n" * 10)
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path / "t.csv")
