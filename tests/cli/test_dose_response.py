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
    assert sorted(p.name for p in (out / "plots").iterdir()) == ["curve-1-A1.svg", "curve-2-b.svg"]
    assert "=A1: EC50 1 ppm (95% interval" in capsys.readouterr().out

    table.write_text(TABLE[: TABLE.index("../b")])
    dose_response(table, out, max_plots=0)
    assert pd.read_csv(out / "ratios.csv").empty and not any((out / "plots").iterdir())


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


def test_a_time_course_needs_no_dose(table):
    table.write_text("time (h),total,germinated\n1,1000,47\n2,1000,400\n4,1000,753\n8,1000,797\n")
    assert dose_response(table).t50["t50"].item() == pytest.approx(2, rel=0.01)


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
