"""Measure a simulated assay with the shipped model, then briefly train and test a detector."""

import contextlib
import io
import json
from pathlib import Path

import _checkout  # noqa: F401

from mmspore.apis.germination import germination
from mmspore.apis.simulate import simulate_assay
from mmspore.apis.test import test
from mmspore.apis.train import train

ASSAY, OUT = Path("data/demo-assay"), Path("work_dirs/demo")
CONFIG = "configs/compact_detector.py"


def measure() -> None:
    print("1. Simulating an assay: six doses, three replicates, five fields each")
    simulate_assay("fusarium", ASSAY, seed=2024)
    print("2. Measuring it with the shipped `fusarium` model")
    sheet = ASSAY / "samples.csv"
    result = germination([ASSAY], OUT / "assay", "fusarium", samples=sheet, manual=ASSAY)
    columns = dict(
        dose="dose",
        rate_machine="rate %",
        rate_manual="true rate %",
        degree_machine="degree %",
        degree_manual="true degree %",
    )
    table = result.agreement.treatments[list(columns)].rename(columns=columns)
    print(table.round(1).to_string(index=False))
    curve, truth = result.curves.iloc[0], json.loads((ASSAY / "truth.json").read_text())
    interval = f"95% interval {curve.ec50_lower:.2f} to {curve.ec50_upper:.2f}"
    print(f"EC50 {curve.ec50:.2f} ({interval}); the simulator was set to {truth['ec50']}")


def fine_tune() -> None:
    folder = OUT / "training"
    print(f"3. Fine-tuning and testing {CONFIG} on those simulated images, for 150 steps")
    with contextlib.redirect_stdout(io.StringIO()):  # the work dir has the log
        best = train(
            CONFIG,
            data=ASSAY,
            load_from="fusarium",
            steps=150,
            work_dir=folder,
            overwrite=True,
            cfg_options={"optim_wrapper.optimizer.lr": 5e-4},
        )
        metrics = test(CONFIG, best, work_dir=folder)
    print(f"AP50 {metrics['AP50']:.3f} on the {metrics['split']} split; see {folder}")


if __name__ == "__main__":
    measure()
    fine_tune()
    print(f"4. Open the report: {(OUT / 'assay' / 'report.html').resolve().as_uri()}")
