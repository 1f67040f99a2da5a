"""One assay, as labs really lay it out: each layout gives the clean rows, or a named refusal."""

import csv
import random

import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from mmspore.apis.dose_response import dose_response
from mmspore.errors import UserError
from mmspore.io.tables.counts import read_counts

GERMINATED = {
    0: (180, 176, 183),
    0.1: (174, 170, 178),
    0.3: (158, 150, 161),
    1: (98, 104, 95),
    3: (35, 40, 31),
    10: (7, 9, 5),
}
HEADER = ["compound", "dose", "unit", "replicate", "total", "germinated"]
ROWS = [
    ["Teb", dose, "µM", number, 200, count]
    for dose, counts in GERMINATED.items()
    for number, count in enumerate(counts, 1)
]
CLEAN = pd.DataFrame(ROWS, columns=HEADER).astype({"replicate": str}).to_dict("list")
WIDE = [[dose, *counts] for dose, counts in GERMINATED.items()]


def changed(rows=ROWS, **columns):
    """The rows, with each named column replaced by a value or by a function of the row."""
    named = [dict(zip(HEADER, row, strict=True)) for row in rows]
    return [
        list((row | {k: v(row) if callable(v) else v for k, v in columns.items()}).values())
        for row in named
    ]


@pytest.fixture
def save(tmp_path):
    def save(rows=None, edit=None, **worksheets):
        if rows and not edit:
            with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
            return tmp_path / "t.csv"
        book = Workbook()
        book.remove(book.active)
        for name, content in (worksheets or {"Sheet": rows}).items():
            page = book.create_sheet(name.replace("_", " "))
            for row in content:
                page.append(row)
        if edit:
            edit(page)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def read(path, **options):
    return read_counts(path, **options).to_dict("list")


def formatted(column, number_format):
    def edit(page):
        for cell in page[column][1:]:
            cell.number_format = number_format

    return edit


@pytest.mark.parametrize(
    "scale, number_format, unit",
    [(0.01, "0.0%", "%"), (1, '0.0"%"', "%"), (1, r"0.0\ \%", "%"), (1, 'General "µM"', "µM")],
)
def test_a_formatted_cell_means_what_it_shows(save, scale, number_format, unit):
    rows = [["dose", *HEADER[3:]], *([row[1] * scale, *row[3:]] for row in ROWS)]
    found = read(save(rows, formatted("A", number_format)))
    assert (found["dose"], set(found["unit"])) == (CLEAN["dose"], {unit})


def test_a_merged_cell_fills_its_range(save):
    assert read(save([HEADER, *ROWS], lambda page: page.merge_cells("A2:A19"))) == CLEAN


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda page: page.row_dimensions.group(5, 6, hidden=True), "rows 5, 6: hidden"),
        (lambda page: page.column_dimensions.group("C", "D", hidden=True), "columns C, D: hidden"),
        (lambda page: setattr(page["F4"], "font", Font(strike=True)), "row 4: struck through"),
    ],
)
def test_what_is_hidden_or_struck_through_is_neither_used_nor_dropped(save, edit, message):
    with pytest.raises(UserError, match=message):
        read(save([HEADER, *ROWS], edit))


@pytest.mark.parametrize("heading", ["Chemical", "Active ingredient", "Treatment", "Product name"])
def test_two_compounds_under_another_heading_are_two_curves(save, heading):
    rows = [
        [heading, *HEADER[1:]],
        *ROWS,
        *changed(compound="Azo", replicate=lambda r: r["replicate"] + 3),
    ]
    assert list(dose_response(save(rows)).curves["compound"]) == ["Teb", "Azo"]


@pytest.mark.parametrize(
    "heading, value",
    [
        ("Wirkstoff", lambda row: "AB"[row["replicate"] > 2]),
        ("Medium", lambda row: "AB"[row["dose"] in (0.3, 3)]),
        ("DMSO (%)", lambda row: row["dose"] / 10),
        ("Sample ID", lambda row: f"{'AB'[row['replicate'] > 2]}{row['dose']}{row['replicate']}"),
        ("Plate", lambda row: row["replicate"] // 2),
        ("", lambda row: "x" * (row["dose"] == 1)),
    ],
)
def test_a_column_that_differs_in_a_curve_needs_a_role(save, heading, value):
    path = save([[*HEADER, heading], *changed(extra=value)])
    name = heading or "column G"
    with pytest.raises(UserError, match="varies within") as refusal:
        read(path)
    pooled = read(path, pool=[name])
    # Values that each have a control and doses of their own are experiments.
    assert bool(pooled.pop("experiment", None)) == (heading in ("Wirkstoff", "Plate"))
    assert f"'{name}' varies" in str(refusal.value) and pooled == CLEAN


@pytest.mark.parametrize(
    "heading", ["Notes", "Germination (%)", "% germinated", "Germ tube length", "No.", "Slide"]
)
def test_a_column_of_a_known_role_may_differ(save, heading):
    assert read(save([[*HEADER, heading], *([*r, n] for n, r in enumerate(ROWS))])) == CLEAN


def test_a_curve_does_not_borrow_a_control_of_other_conditions(save):
    def table(medium):
        rows = changed(compound=lambda row: "Teb" if row["dose"] else "CK", medium="PDA")
        return save([[*HEADER, "medium"], *rows, *changed(ROWS[3:], compound="Azo", medium=medium)])

    assert len(read(table("PDA"))["dose"]) == 33
    with pytest.raises(UserError, match=r"'medium' varies within a curve \('PDA', 'WA'\)"):
        read(table("WA"))


@pytest.mark.parametrize("heading", ["Day", "date"])
def test_days_may_be_experiments_or_a_time_course(save, heading):
    path = save([[*HEADER, heading], *changed(day=1), *changed(day=2)])
    with pytest.raises(UserError, match="Is it an experiment, or a time course"):
        read(path)
    assert read(path, pool=[heading])["experiment"] == ["1"] * 18 + ["2"] * 18


@pytest.mark.parametrize("heading", ["unit", "Conc. unit", "Dose units"])
def test_units_are_converted_to_the_commonest(save, heading):
    rows = changed(
        dose=lambda row: row["dose"] * (1000 if row["dose"] < 1 else 1),
        unit=lambda row: "nM" if row["dose"] < 1 else "µM",
    )
    assert read(save([[*HEADER[:2], heading, *HEADER[3:]], *rows])) == CLEAN


@pytest.mark.parametrize(
    "written", ["2 mg/L", "2 µg/mL", "2 ug ml-1", "2 mg a.i. L⁻¹", "2000 ppb", "0.0002% w/v"]
)
def test_ppm_is_mg_per_litre(save, written):
    found = read(save([["Dose (ppm)", "response"], [1, 9], [4, 3], [written, 5]]))
    assert (found["dose"], set(found["unit"])) == ([1, 4, 2], {"ppm"})


def test_each_compound_may_have_its_own_unit_but_only_one(save):
    rows = [HEADER, *ROWS, *changed(compound="Azo", unit="ppm")]
    assert read(save(rows))["unit"] == ["µM"] * 18 + ["ppm"] * 18
    rows[-1][2] = "µM"
    with pytest.raises(UserError, match="row 37: mixed dose units: µM and ppm"):
        read(save(rows))


def test_times_are_converted_and_carry_their_unit(save):
    found = read(save([["time", "response"], ["30 min", 1], ["2 h", 2], ["4 hours", 3]]))
    assert (found["time"], set(found["time_unit"])) == ([0.5, 2, 4], {"h"})


@pytest.mark.parametrize("units", [["", "µM", "", "n", "n"], ["-", "(µM)", "-", "[spores]", ""]])
def test_a_row_of_units_under_the_header(save, units):
    header, *rows = ([*row[:2], *row[3:]] for row in [HEADER, *ROWS])
    assert read(save([header, units, *rows])) == CLEAN


OTHER_RUN = changed(germinated=lambda row: row["germinated"] - 1)


def test_a_worksheet_for_each_experiment(save):
    in_nanomolar = [["Dose (nM)", "Fungicide", *HEADER[3:]]]
    in_nanomolar += [[row[1] * 1000, row[0], *row[3:]] for row in OTHER_RUN]
    found = read(save(Read_me=[["By JS"]], Exp_1=[HEADER, *ROWS], Exp_2=in_nanomolar))
    assert found["experiment"] == ["Exp 1"] * 18 + ["Exp 2"] * 18
    assert found["dose"] == CLEAN["dose"] * 2


def test_other_worksheets_are_not_taken_for_experiments(save):
    path = save(PDA=[HEADER, *ROWS], Agar=[HEADER, *OTHER_RUN])
    with pytest.raises(UserError, match=r"worksheet varies .*'PDA', 'Agar'"):
        read(path)
    assert set(read(path, by=["worksheet"])["worksheet"]) == {"PDA", "Agar"}
    with pytest.raises(UserError, match="worksheet 'Agar' lacks the headings"):
        read(save(PDA=[HEADER, *ROWS], Agar=[["compound", "Konz.", *HEADER[2:]], *ROWS]))


@pytest.mark.parametrize("heading", ["Ungerminated", "Not germinated", "No. non-germinated"])
def test_germinated_and_ungerminated_add_up_to_the_total(save, heading):
    rows = changed(total=lambda row: 200 - row["germinated"])
    assert read(save([[*HEADER[:4], heading, "Germinated"], *rows])) == CLEAN
    with pytest.raises(UserError, match="do not add up"):
        read(save([[*HEADER, heading], *changed(rest=20)]))


@pytest.mark.parametrize("word", ["contam.", "n.d.", "ND", "n/a", "Contaminated", "lost"])
def test_a_count_that_was_not_made_is_left_out_and_said(save, caplog, word):
    assert read(save([HEADER, *ROWS, ["Teb", 10, "µM", 4, 200, word]])) == CLEAN
    assert "row 20: left out" in caplog.text


def test_all_faults_are_listed_at_once(save):
    rows = [HEADER, *changed()]
    rows[4][1], rows[6][5], rows[9][5], rows[12][0] = "high", "~40", 201, ""
    with pytest.raises(UserError, match="4 faults") as refusal:
        read(save(rows))
    assert all(f"row {number}:" in str(refusal.value) for number in (5, 7, 10, 13))


@pytest.mark.parametrize(
    "header",
    [
        [["dose", "response", "", ""]],
        [["dose", "response", "response", "response"]],
        [["dose", "response", "response.1", "response.2"]],
        [["dose", "Rep 1", "Rep 2", "Rep 3"]],
        [["dose", "I", "II", "III"]],
        [["dose", "Response_1", "Response_2", "Response_3"]],
        [["dose", "response", "", ""], ["", 1, 2, 3]],
        [["", "R1", "R2", "R3"], ["dose", "response", "response", "response"]],
    ],
)
def test_replicates_side_by_side(save, header):
    found = read(save([*header, *WIDE]))
    assert (found["response"], found["replicate"]) == (CLEAN["germinated"], CLEAN["replicate"])


@pytest.mark.parametrize(
    "header",
    [
        [["dose", *(f"{name} {n}" for n in (1, 2, 3) for name in ("Total", "Germinated"))]],
        [["dose", "Rep 1", "", "Rep 2", "", "Rep 3", ""], ["", *["total", "germinated"] * 3]],
    ],
)
def test_counts_side_by_side(save, header):
    rows = [[dose, 200, a, 200, b, 200, c] for dose, a, b, c in WIDE]
    assert read(save([*header, *rows])) == {k: CLEAN[k] for k in ["dose", *HEADER[3:]]}


@pytest.mark.parametrize(
    "rows, message",
    [
        ([["", "Teb", "Azo", "Bos"], ["dose", *["response"] * 3], *WIDE], "under Teb and Azo"),
        (
            [["dose", "response", "", "", ""], *([*r, sum(r[1:]) / 3] for r in WIDE)],
            "E is the mean",
        ),
        ([["dose", "R1", "R2", "R3", "Total"], *([*r, sum(r[1:])] for r in WIDE)], "is the sum"),
        ([["dose", "Germinated 6", "Germinated 12", "total"], *WIDE], "needs numbers of spores"),
    ],
)
def test_columns_that_only_look_like_replicates_are_refused(save, rows, message):
    with pytest.raises(UserError, match=message):
        read(save(rows))


@pytest.mark.parametrize("word", ["Mean", "avg.", "Total", "SD", "mean of 3"])
def test_rows_that_summarise_others_are_left_out(save, word):
    summaries = changed(ROWS[::3], replicate=word, germinated=99.5)
    assert read(save([HEADER, *ROWS, *summaries, ["Counted by JS"]])) == CLEAN


def test_summaries_that_are_not_plainly_marked_are_refused(save):
    with pytest.raises(UserError, match="row 3: may sum up other rows"):
        read(save([["dose", "response", "notes"], [1, 4, ""], [1, 4, "mean"], [2, 3, ""]]))
    rows = [[dose, value] for dose, *each in WIDE for value in (*each, round(sum(each) / 3, 2))]
    with pytest.raises(UserError, match=r"rows 5, 9, .*the sum or mean"):
        read(save([["dose", "response"], *rows]))


@pytest.mark.parametrize("label", ["Mittelwert", "x̄", "1-3"])
def test_an_odd_replicate_is_not_fitted(save, label):
    with pytest.raises(UserError, match="row 20: the replicate is unlike the others"):
        read(save([HEADER, *ROWS, *changed(ROWS[:1], replicate=label)]))


def test_treatments_that_label_the_doses_are_no_compounds(save):
    path = save([["Treatment", *HEADER[1:]], *changed(compound=lambda row: f"T{row['dose']}")])
    with pytest.raises(UserError, match="'Treatment' varies within a curve"):
        read(path)
    assert read(path, pool=["treatment"]) == {name: CLEAN[name] for name in HEADER[1:]}


def test_stacked_tables_are_not_read_as_one(save):
    with pytest.raises(UserError, match="row 20: the header is repeated"):
        read(save([HEADER, *ROWS, HEADER, *OTHER_RUN]))


@pytest.mark.parametrize(
    "heading, first", [("log dose", 0), ("Log10(conc)", 0), ("Dose (log µM)", 0), ("dose", -1)]
)
def test_logarithms_are_refused_by_name(save, heading, first):
    with pytest.raises(UserError, match="logarithms"):
        read(save([[heading, "response"], [first, 90], [1, 50], [2, 10]]))


@pytest.mark.parametrize(
    "column, usual, odd, rows",
    [
        ("isolate", "Bc12", "Bc-12", slice(9, 12)),
        ("isolate", "B05.10", "BO510", slice(4, 5)),
        ("isolate", "Bc12", "Bc21", slice(0, 3)),
        ("compound", "Teb", "Tbe", slice(0, 3)),
        ("compound", "Tebuconazole", "Teb", slice(0, 3)),
        ("compound", "Tebuconazole", "Tebuconazol", slice(2, 18, 3)),
    ],
)
def test_two_spellings_of_a_name_are_both_named(save, column, usual, odd, rows):
    table = changed(compound=usual)
    for row in table[rows]:
        row[0] = odd
    with pytest.raises(UserError, match=f"'{odd}' is much like '{usual}'"):
        read(save([[column, *HEADER[1:]], *table]))


@pytest.mark.parametrize(
    "names", [("Bc12", "Bc13"), ("F1-12", "F11-2"), ("Geraniol", "Geranial"), ("SE", "Max")]
)
@pytest.mark.parametrize("column", ["isolate", "compound"])
def test_names_that_are_merely_alike_stay_apart(save, column, names):
    rows = [row for name in names for row in changed(compound=name)]
    assert read(save([[column, *HEADER[1:]], *rows]))[column] == [n for n in names for _ in ROWS]


def random_spelling(rng):
    """The assay's rows, a way to edit their worksheet, and the refusal that they must meet."""
    pick, rows, refusal = rng.choice, changed(), None
    unit, scale = pick([("µM", 1), ("uM", 1), ("µmol/L", 1), ("nM", 1000)])
    place = pick(["column", "heading", "suffix", "row", "cells"])
    dose = pick(["dose", "Conc.", "CONCENTRATION"])
    dose += {"heading": f" ({unit})", "suffix": f"_{unit}"}.get(place, "")
    rest, control = rng.random() < 0.3, pick([0, "CK", "0.1% DMSO", "Control"])
    header = [pick(["compound", "Fungicide", "Chemical name"]), dose, pick(["unit", "Conc. unit"])]
    header += [pick(["Rep", "Replicate no."]), pick(["total", "No. of spores"]), "Germinated"]
    header[4] = "Not germinated" if rest else header[4]
    for row in rows:
        amount = round(row[1] * scale, 6)
        row[0], row[2] = pick(["Teb", "Teb", "TEB ", "teb."]), unit * (place == "column")
        row[1] = (f"{amount} {unit}" if place == "cells" else amount) if amount else control
        row[4] -= row[5] * rest
    rng.shuffle(rows)
    for extra in (["Teb", 0, "", "Mean", 200, 179.7], ["Teb", 0, "", 4, "n.d.", "n.d."], [""] * 6):
        if rng.random() < 0.3:
            rows.insert(rng.randrange(len(rows)), extra)
    rows = [header, *[["", unit, "", "", "n", "n"]] * (place == "row"), *rows]
    if heading := pick(["", "", "Remarks", "Germination (%)", "Medium"]):
        extras = [heading, *[""] * (place == "row"), *range(99)]
        rows = [[*row, extra if any(row) else ""] for row, extra in zip(rows, extras, strict=False)]
        refusal = "'Medium' varies" if heading == "Medium" else None
    order = rng.sample(range(len(rows[0])), len(rows[0]))
    rows = [[row[at] for at in order] for row in rows]
    return [["Assay of 3 May"], []] * pick([0, 1]) + rows, refusal


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_gives_one_ec50_or_a_named_refusal(save, seed):
    rng = random.Random(seed)
    rows, refusal = random_spelling(rng)
    path = save(Counts=rows) if seed % 3 == 0 else save(rows)
    if seed % 3 == 1:
        text = path.read_text("utf-8").replace(",", ";").replace("0.", "0,")
        path.write_text(text, rng.choice(["utf-16", "utf-8-sig"]))
    if refusal:
        with pytest.raises(UserError, match=refusal):
            dose_response(path)
        return
    (curve,) = dose_response(path, curve="LL.3").curves.to_dict("records")
    assert curve["ec50"] / (1000 if curve["unit"] == "nM" else 1) == pytest.approx(1.14, abs=0.005)
