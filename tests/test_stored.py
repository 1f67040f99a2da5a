"""Files that earlier releases wrote must keep opening, whole."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmspore.apis.germination import germination
from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.checkpoint.models import restore_model
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.inference.runtime import OnnxRuntime
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.io.results.folder import read_run
from mmspore.pipeline.stored_runs import open_run

pytestmark = pytest.mark.usefixtures("stored")
BOX = ["x0", "y0", "x1", "y1"]


@pytest.mark.parametrize(
    ("checkpoint", "export", "side"),
    [("run/best.pth", "detector.onnx", 160), ("keypoints.pth", "keypoints.onnx", 64)],
)
def test_a_checkpoint_still_computes_what_its_export_does(checkpoint, export, side):
    # An export holds its own graph, so it shows what the weights meant when they were saved.
    saved, exported = read_checkpoint(checkpoint), OnnxRuntime(Path(export))
    assert saved.spec == exported.spec
    assert (saved.spec.classes, saved.spec.germinated) == (("Ag", "Ng"), ("Ag",))
    batch = np.stack([read_image(path)[:side, :side] for path in Path("fields").glob("*.jpg")])
    places, scores = TorchRuntime(restore_model(saved), saved.spec)(batch).values()
    expected_places, expected_scores = exported(batch).values()
    # The export's weights have 16 bits, which may move a peak between two cells that tie.
    assert np.isclose(places, expected_places, rtol=0.01, atol=0.1).mean() > 0.99
    assert np.isclose(scores, expected_scores, atol=0.01).mean() > 0.99


def test_a_stopped_run_resumes_with_its_optimiser():
    before = read_checkpoint("run/last.pth").resume
    train("run/detector.py", data="fields", work_dir="run", resume=True)
    after = read_checkpoint("run/last.pth").resume
    assert (before["loop"]["_iter"], after["loop"]["_iter"]) == (4, 8)
    assert after["best_score"] >= before["best_score"] > 0
    steps = {
        int(state["step"]) for state in after["optimizer"]["state"].values() if "step" in state
    }
    assert max(steps) == 8


def test_stored_exports_measure():
    result = germination(
        ["fields"],
        "new",
        "detector.onnx",
        keypoints="keypoints.onnx",
        diameter=38,
        tables_only=True,
    )
    expected = pd.read_csv("detected.csv")
    pd.testing.assert_frame_equal(result.spores[list(expected)], expected, atol=0.02, rtol=0.01)


def test_a_saved_split_is_followed():
    saved = json.loads(Path("fields/mmspore_split.json").read_bytes())["images"]
    splits = read_labels("fields").splits
    assert {field.name: split for split, fields in splits.items() for field in fields} == saved


def test_a_result_folder_opens_as_a_run(monkeypatch):
    folder = Path("results").absolute()
    monkeypatch.chdir("run")
    result, stored = open_run(folder).result(), pd.read_csv(folder / "images.csv")
    assert result.run.options.diameter == 40
    for column in ("image", "dose"):
        assert result.images[column].tolist() == stored[column].tolist()


def test_a_result_folder_is_recounted_to_its_own_figures():
    result = germination(
        ["results"], "new", from_labels=True, samples="samples.csv", tables_only=True
    )
    columns = ["image", "spore", "class", "germinated", *BOX, "tube_length", "degree"]
    expected = pd.read_csv("results/spores.csv")[columns]
    pd.testing.assert_frame_equal(result.spores[columns], expected, check_dtype=False, atol=0.1)
    assert read_run(Path("new"))["labels"]["unreviewed"] == 6


def test_measuring_into_a_result_folder_clears_what_is_stale_and_spares_corrections():
    corrected = Path("results/labels/fusarium_00001.json")
    corrected.write_bytes(content := corrected.read_bytes().replace(b'l": "Ng"', b'l": "Ag"'))
    assert (
        main(
            [
                "germination",
                "fields",
                "--model",
                "detector.onnx",
                "--tables-only",
                "--out",
                "results",
            ]
        )
        == 0
    )
    assert read_run(Path("results"))["settings"]["model"] == "detector.onnx"
    assert not Path("results/report.html").exists()
    assert list(Path("results/labels").iterdir()) == [corrected]
    assert corrected.read_bytes() == content
