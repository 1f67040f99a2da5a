from pathlib import Path

import pandas as pd

from mmspore.reproduction.formats import Sheet
from mmspore.reproduction.lines import Line, add_published


def sheet(*lines, smoke=False):
    return Sheet("A table", smoke, ["AP50"], lines, [])


def test_seeds_give_a_mean_and_spread_beside_the_published_figure():
    line = Line(dict(model="a"), [dict(AP50=0.5), dict(AP50=0.7)], published=dict(AP50="0.90"))
    assert "| a | 0.600 ± 0.141 (0.90) |" in sheet(line).markdown()
    row = sheet(line).frame().iloc[0]
    assert (row.AP50, round(row.AP50_sd, 3), row.AP50_paper, row.seeds) == (0.6, 0.141, 0.9, 2)


def test_published_figures_find_their_lines_under_other_names():
    lines = [Line({"model": "YOLO", "class": name}) for name in ("Not germinated", "Germinated")]
    records = [
        {"model": "YOLO", "class": "G", "AP50": "1"},
        {"model": "YOLO", "class": "NG", "AP50": "2"},
        {"model": "YOLO", "class": "small", "AP50": "3"},
        {"model": "taken out", "class": "G", "AP50": "4"},
    ]
    assert [line.published["AP50"] for line in add_published(lines, records)] == ["2", "1", "3"]


def test_a_users_text_stays_text():
    name = "=a|b <i>\n\\input{x} 5% & γ_1"
    table = sheet(Line(dict(model=name), [dict(AP50=1)]), Line(dict(model="[b]"), [dict(AP50=1)]))
    assert r"| =a\|b \<i\> \\input{x} 5% \& γ_1 |" in table.markdown()
    latex = table.latex()
    assert r"{\textbackslash}input\{x\} 5\% \& \ensuremath{\gamma}\_1" in latex
    assert "\n{}[b] &" in latex
    assert latex.isascii()
    table.write(Path("t"), [])
    assert pd.read_csv("t.csv").model[0] == f"'{name}"


def test_every_line_of_a_smoke_table_says_so():
    sheet(Line(dict(model="only"), [dict(AP50=0.5)]), smoke=True).write(Path("t"), [])
    for suffix in ("md", "tex", "csv"):
        text = Path(f"t.{suffix}").read_text(encoding="utf-8")
        (line,) = [line for line in text.splitlines() if "only" in line]
        assert "not a result" in line.lower()
        assert "SMOKE" in text
