import pandas as pd
import pytest

from mmspore.assay.controls import match_controls
from mmspore.errors import UserError


def matched(*rows, columns=("compound", "dose"), **options):
    matches = match_controls(pd.DataFrame(rows, columns=list(columns)), **options)
    return {row: list(controls) for row, controls in matches.items()}


@pytest.mark.parametrize("name", ["CK", "", "A"])
def test_one_control_serves_every_compound(name):
    assert matched((name, 0), ("A", 1), ("B", 1)) == {1: [0], 2: [0]}


def test_a_compounds_own_control_comes_before_a_shared_one():
    assert matched(("CK", 0), ("A", 0), ("A", 1), ("B", 1)) == {2: [1], 3: [0]}


@pytest.mark.parametrize("column", ["isolate", "time", "experiment"])
def test_a_control_serves_only_its_isolate_time_and_group(column):
    rows = [(1, "CK", 0), (1, "A", 1), (2, "A", 1)]
    by = [column] if column == "experiment" else []
    assert matched(*rows, columns=(column, "compound", "dose"), by=by) == {1: [0], 2: []}


@pytest.mark.parametrize(
    "rows",
    [
        [("CK", 0, ""), ("DMSO", 0, ""), ("A", 1, "")],
        [("A", 0, "CK"), ("A", 0, "DMSO"), ("A", 1, "")],
    ],
)
def test_two_candidates_are_refused_until_one_is_chosen(rows):
    columns = ("compound", "dose", "control_name")
    with pytest.raises(UserError, match="more than one possible control: CK, DMSO"):
        matched(*rows, columns=columns)
    assert matched(*rows, columns=columns, control="dmso") == {2: [1]}
    with pytest.raises(UserError, match="No control is called 'water'"):
        matched(*rows, columns=columns, control="water")


def test_without_doses_the_name_marks_the_control():
    assert matched(("Control",), ("A",), columns=("compound",)) == {1: [0]}
