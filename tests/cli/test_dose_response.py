import subprocess
import sys

import pandas as pd
import pytest

from mmspore.apis.dose_response import dose_response
from mmspore.cli.main import main

TABLE = """Compound;Dose (ppm);Total;Germinated
CK;;1000;900
=A1;0,25;1000;720
=A1;1;1000;450
=A1;4;1000;180
../b;0,25;1000;890
../b;1;1000;880
../b;4;1000;850
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "counts.csv").write_text(TABLE)
    return tmp_path / "counts.csv"


def test_a_table_gives_curves_ratios_plots_and_a_printed_result(table, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["dose_response", str(table), "--out", str(out)]) == 0
    curves = pd.read_csv(out / "curves.csv")
    assert list(curves["compound"]) == ["'=A1", "../b"]
    assert list(curves["status"]) == ["ok", "> top dose (4 ppm)"]
    assert curves["ec50"][0] == pytest.approx(1, rel=1e-4) and pd.isna(curves["ec50"][1])
    assert list(pd.read_csv(out / "ratios.csv")["status"]) == ["> 4"]
    plots = {path.stem for path in (out / "plots").iterdir()}
    assert plots == {"rate_by_dose_a1", "rate_by_dose_b", "compounds_compared", "rate_by_treatment"}
    treatments = pd.read_csv(out / "treatments.csv")
    assert list(treatments["inhibition"][4:]) == pytest.approx([20, 50, 80])
    assert set(treatments["control"][1:]) == {"CK"}
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "1.00 <small>ppm" in page and str(tmp_path) not in page
    wide = pd.read_excel(out / "results.xlsx", "Prism")
    assert list(wide) == ["Dose (ppm)", "=A1", "../b"] and list(wide.iloc[0]) == [0, 90, 90]
    assert "=A1: EC50 1 ppm (95% interval" in capsys.readouterr().out

    table.write_text(TABLE[: TABLE.index("../b")])
    dose_response(table, out, max_plots=0)
    assert not (out / "ratios.csv").exists() and not (out / "plots").exists()


@pytest.mark.parametrize(
    "old, new, option, message",
    [
        ("CK;;", "DMSO;;1000;800\nCK;;", [], "Choose one with --control"),
        ("1000;450", "100;450", [], "counts.csv, row 4: more germinated than total"),
        ("", "", ["--curve", "LL.9"], "no curve 'LL.9'"),
        ("", "", ["--by", "total"], "cannot both be fitted and group"),
        (TABLE[TABLE.index("=A1") :], "", [], "nothing to fit"),
    ],
)
def test_a_mistake_gives_status_2_and_no_files(table, tmp_path, capsys, old, new, option, message):
    table.write_text(TABLE.replace(old, new))
    assert main(["dose_response", str(table), "--out", str(tmp_path / "out"), *option]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_input_is_never_overwritten(table, tmp_path):
    table = table.rename(tmp_path / "curves.csv")
    assert main(["dose_response", str(table), "--out", str(tmp_path)]) == 2
    assert table.read_text() == TABLE


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_persons_own_or_edited_treatments_are_kept(table, tmp_path, capsys, ours_first):
    command = ["dose_response", str(table), "--out", str(tmp_path), "--max-plots", "0"]
    assert not ours_first or main(command) == 0
    (tmp_path / "treatments.csv").write_text("mine")
    assert main(command) == 2 and "treatments.csv" in capsys.readouterr().err
    assert (tmp_path / "treatments.csv").read_text() == "mine"


def test_the_results_of_germination_are_kept(table, stored, capsys):
    before = {
        path: path.read_bytes() for path in (stored / "results").glob("*.*") if path.is_file()
    }
    assert main(["dose_response", str(table), "--out", "results"]) == 2
    assert "holds the results of germination" in capsys.readouterr().err
    assert before and all(path.read_bytes() == content for path, content in before.items())


def test_a_time_course_needs_no_dose(table, tmp_path):
    table.write_text("time (h),total,germinated\n1,1000,47\n2,1000,400\n4,1000,753\n8,1000,797\n")
    assert dose_response(table, tmp_path / "out").t50["t50"].item() == pytest.approx(2, rel=0.01)
    assert "2.00 <small>h" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Time (h)" in pd.read_excel(tmp_path / "out/results.xlsx", "Prism by time")


@pytest.mark.parametrize(
    "heading, options",
    [("Trial", []), ("Trial", ["--pool", "experiment"]), ("Batch", ["--pool", "batch"])],
)
def test_two_runs_are_combined_and_never_merged(table, tmp_path, capsys, heading, options):
    rows = [
        f"{run},{dose},{60 / (1 + dose / ec50) + error:.1f}"
        for run, ec50 in ((1, 1), (2, 3))
        for dose in (0, 0.3, 1, 3, 10)
        for error in (-1, 1)
    ]
    table.write_text("\n".join([f"{heading},dose,response", *rows]))
    assert main(["dose_response", str(table), "--out", str(tmp_path / "out"), *options]) == 0
    assert list(pd.read_csv(tmp_path / "out/curves.csv")["experiment"]) == ["1", "2", "all"]
    assert "experiments_disagree" in capsys.readouterr().out
    assert "The experiments disagree" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_column_of_shares_may_be_called_rate(table, tmp_path):
    rows = [f"{dose},{0.9 / (1 + dose) + error}" for dose in (0, 0.3, 1, 9) for error in (0, 0.01)]
    table.write_text("\n".join(["dose,rate", *rows]))
    treatments = dose_response(table, tmp_path / "out", response="rate", max_plots=0).treatments
    assert list(treatments["rate_letters"]) == list("abcd") and not any(treatments["flags"])


def test_published_values_come_through_the_command(real_data):
    row = dose_response(real_data / "dose-response/ryegrass.csv", curve="LL.3").curves.iloc[0]
    assert (row["ec50"], row["ec50_se"]) == pytest.approx((3.26336, 0.19641), rel=0.005)
    row = dose_response(
        real_data / "dose-response/earthworms.csv", curve="LL.3", overdispersion=False
    ).curves
    assert (*row["ec50"], *row["ec50_se"]) == pytest.approx((0.292428, 0.083895), rel=0.005)


def test_slow_libraries_are_not_imported(table, tmp_path):
    slow = ["torch", "cv2", "scipy.stats", "statsmodels", "matplotlib.pyplot"]
    script = (
        "import sys; from mmspore.cli.main import main; main(sys.argv[1:]);"
        f"print([name for name in {slow} if name in sys.modules])"
    )
    command = [sys.executable, "-c", script, "dose_response", table, "--out", tmp_path / "out"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("[]\n")
