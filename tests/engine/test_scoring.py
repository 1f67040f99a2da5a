import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmspore.apis.germination import germination
from mmspore.apis.test import test as score
from mmspore.cli.main import main
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.errors import UserError


def test_the_command_writes_metrics_tables_and_pictures(tiny, trained):
    assert main(["test", str(tiny), str(trained), "--work-dir", "out", "--heatmaps"]) == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert (metrics["split"], metrics["data"], metrics["images"]) == (
        "test",
        "fields (simulated)",
        1,
    )
    assert metrics["score_threshold"] == read_checkpoint(trained).spec.score_threshold
    assert {"AP50", "AP50_95", "count_error", "rate_error", "classes"} <= metrics.keys()
    assert {path.stem for path in Path("out").glob("*.svg")} == {
        "pr_curves",
        "confusion_matrix",
        "counts",
    }
    assert len(list(Path("out/pictures").iterdir())) == 3


def test_it_counts_what_germination_reports(tiny, trained, fields):
    Path("sheet.csv").write_text("image,dose\n*[0-4].jpg,0\n*[5-9].jpg,2\n")
    metrics = score(tiny, trained, split="train", work_dir="out", score=0.01, samples="sheet.csv")
    scored = pd.read_csv("out/counts.csv").set_index("image")
    images = germination([fields], "result", trained, score=0.01, tables_only=True).images
    reported = images.set_index("image").loc[scored.index]
    assert reported.spores.sum() > 0
    assert scored.predicted_count.tolist() == reported.spores.tolist()
    assert sorted(row["dose"] for row in metrics["doses"]) == [0, 2]


def test_training_images_never_pass_for_a_test(tiny, trained, fields):
    shutil.copytree(fields, "renamed/test")
    metrics = score(tiny, trained, data="renamed")
    assert metrics["images"] == 2


def test_weights_that_do_not_fit_the_config_are_refused(tiny, trained):
    with pytest.raises(UserError, match="does not fit the config's model"):
        score(tiny, trained, cfg_options={"model.neck.convs": (1,)})
