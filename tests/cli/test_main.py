import errno
import io
import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from mmspore.cli import dataset
from mmspore.cli.main import COMMANDS, main

MEASURE = ["--model", "detector.onnx", "--tables-only", "--out", "out"]


def redirect(monkeypatch, encoding):
    """Standard output as Windows sets it up when it goes to a file or a pipe."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    return stream.buffer


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_in_any_code_page_and_a_script(monkeypatch, pytestconfig, command):
    printed = redirect(monkeypatch, "cp932")
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: mmspore {command}".encode() in printed.getvalue()
    assert list((pytestconfig.rootpath / "tools").rglob(f"{command}.py"))


def test_names_outside_the_code_page_are_escaped_on_screen_and_whole_in_tables(stored, monkeypatch):
    Path("fields").rename("孢子")
    printed = redirect(monkeypatch, "cp1252")
    assert main(["germination", "孢*/*[12].jpg", "孢子/fusarium_00003.jpg", *MEASURE]) == 0
    assert rb"\u5b62\u5b50" in printed.getvalue()
    names = pd.read_csv("out/images.csv")["image"].tolist()
    assert names == ["fusarium_00003.jpg", "孢子/fusarium_00001.jpg", "孢子/fusarium_00002.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_file_name_in_another_systems_code_page_is_measured(stored):
    name = os.fsdecode("Prøve.jpg".encode("cp1252"))
    Path("fields/fusarium_00000.jpg").rename(Path("fields", name))
    assert main(["germination", "fields", "--model", "detector.onnx", "--out", "out"]) == 0
    assert pd.read_csv("out/images.csv")["image"][0] == r"Pr\udcf8ve.jpg"
    assert name in json.loads(Path("out/run.json").read_bytes())["inputs"]


def test_an_error_of_the_system_gives_one_line(monkeypatch, capsys):
    def refuse(args):
        raise OSError(errno.ENOSPC, "No space left on device", "run/train.log")

    monkeypatch.setattr(dataset, "run", refuse)
    assert main(["dataset", "check", "."]) == 2
    assert capsys.readouterr().err == "error: run/train.log: No space left on device\n"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("fusarium_00005.jpg,Azole,4,ppm\n", "", "no row for fusarium_00005.jpg"),
        ("00005", "00006", "row 7: no image matches"),
        ("00005", "00004", "rows 6, 7"),
        ("5.jpg,Azole,4,ppm", "5.jpg,Azole,4,µM", "row 7: mixed dose units"),
    ],
)
def test_a_faulty_sheet_is_refused_before_the_model_is_opened(stored, capsys, old, new, cause):
    sheet = Path("samples.csv")
    sheet.write_text(sheet.read_text().replace(old, new), encoding="utf-8")
    Path("detector.onnx").write_bytes(b"opening this would be another error")
    assert main(["germination", "fields", "--samples", "samples.csv", *MEASURE]) == 2
    assert cause in capsys.readouterr().err and not Path("out").exists()
