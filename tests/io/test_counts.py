import pytest

from mmspore.errors import UserError
from mmspore.io.tables.counts import read_counts


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "counts.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_counts(tmp_path / "counts.csv", **options).to_dict("list")

    return read


@pytest.mark.parametrize(
    "row, message",
    [
        ("1,100,101", "row 3: more germinated than total"),
        ("1,100,", "row 3: only one of total and germinated"),
        ("1,100,45.5", "row 3: counts must be whole"),
        ("1,100,-1", "row 3: counts must be whole"),
        ("1,100,#DIV/0!", "row 3: germinated '#DIV/0!' is not a number"),
        (",100,40", "row 3: the dose is blank"),
    ],
)
def test_impossible_counts_are_refused_by_row(read, row, message):
    with pytest.raises(UserError, match=message):
        read("dose,total,germinated", "0,100,90", row)


def test_percentages_are_not_taken_for_counts(read):
    with pytest.raises(UserError, match="such as a percentage, with --response"):
        read("dose,total,Germinated (%)", "0,200,90")
    with pytest.raises(UserError, match="not a percentage"):
        read("dose,total,germinated", "0,200,90%")
    both = "dose,total,Germinated,Germinated (%)", "0,200,90,45"
    assert read(*both)["germinated"] == [90]
    assert read(*both, response="germinated (%)")["response"] == [45]


def test_rows_without_counts_and_a_totals_row_are_left_out(read):
    rows = read("dose,total,germinated", "0,100,90", "1,,", "2,100,0", "Total,200,90")
    assert rows == {"dose": [0, 2], "total": [100, 100], "germinated": [90, 0]}


def test_rows_of_one_replicate_are_pooled(read):
    rows = read("dose,replicate,total,germinated", "1,1,10,4", "1,1.0,30,6", "1,2,10,5")
    assert (rows["total"], rows["germinated"]) == ([40, 10], [10, 5])
    assert read("dose,replicate,response", "1,1,2.0", "1,1,4.0")["response"] == [3]


def test_fields_never_become_replicates(read):
    assert read("image,dose,total,germinated", "a,1,10,4", "b,1,30,6")["total"] == [40]


@pytest.mark.parametrize("replicate, one", [("replicate,", "1,"), ("", "")])
def test_a_further_column_is_never_merged_silently(read, replicate, one):
    lines = [f"{replicate}Medium,dose,total,germinated"]
    lines += [f"{one}{name},{dose},100,50" for name in "AB" for dose in (0, 1, 2, 4)]
    with pytest.raises(UserError, match="--by Medium, or merge them with --pool"):
        read(*lines)
    assert read(*lines, by=["medium"])["Medium"] == list("AAAABBBB")
    assert sum(read(*lines, pool=["medium"])["total"]) == 800


def test_a_column_that_only_describes_rows_needs_no_option(read):
    lines = [f"{dose},100,50,slide{dose}{n},ok{n}" for dose in (0, 1, 2, 4) for n in "ab"]
    assert len(read("dose,total,germinated,slide,notes", *lines)["dose"]) == 8


def test_a_named_column_is_fitted_instead_of_the_counts(read):
    lines = ["dose,spores,germinated,Tube length", "0,10,9,12.5"]
    assert read(*lines, response="tube length") == {"dose": [0], "response": [12.5]}
    with pytest.raises(UserError, match="no values under 'degree'"):
        read(*lines, response="degree")


@pytest.mark.parametrize("heading", ["Experiment", "trial", "Run"])
def test_experiments_stay_apart_with_no_option(read, heading):
    rows = read(f"{heading},dose,rep,total,germinated", "A,1,1,10,4", "B,1,1,30,6")
    assert (rows["experiment"], rows["total"]) == (["A", "B"], [10, 30])
