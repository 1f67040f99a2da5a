import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mmspore.apis.reproduce import list_tables, reproduce
from mmspore.cli.main import main
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.hooks.budget import CheckpointHook


def test_rows_train_once_and_a_failure_loses_no_other(fields, jobs):
    broken = "dict(config='tiny.py', name='broken', options={'model.neck.type': 'Absent'})"
    Path("first.py").write_text(f"rows = [{broken}, 'tiny.py']; figures = ['history']")
    Path("second.py").write_text("rows = {'same': 'tiny.py'}; columns = ['AP50', 'total_ms']")
    command = ["--data", str(fields), "--budget", "2", "--seeds", "2", "--out", "out"]
    assert main(["reproduce", "first.py", "second.py", *command]) == 1
    assert len(jobs) == 4
    first = pd.read_csv("out/first.csv").set_index("model")
    assert "Absent" in first.status["broken"]
    scores = [json.loads(p.read_text())["AP50"] for p in Path("out").rglob("metrics.json")]
    assert first.AP50["tiny"] == pytest.approx(sum(scores) / 2, abs=1e-4)
    assert first.loc["tiny", ["seeds", "split", "pretraining"]].tolist() == [
        *(2, "test (2 images)", "none")
    ]
    assert first.input["tiny"] == "tiles, with objects scaled to 32 px"
    assert first.million_parameters["tiny"] > 0 < first.billion_multiply_adds["tiny"]
    weights = [read_checkpoint(path).config["randomness"] for path in Path("out").rglob("*.pth")]
    assert sorted(each["seed"] for each in weights) == [0, 1]
    assert main(["reproduce", "second.py", *command]) == 0
    assert len(jobs) == 4
    for suffix in ("md", "tex", "csv"):
        text = Path(f"out/second.{suffix}").read_text(encoding="utf-8")
        assert all(fact in text for fact in ("fields (simulated)", "2 steps a row", "PyTorch"))


def test_a_stopped_run_goes_on_and_treatments_follow_the_sheet(fields, jobs, monkeypatch):
    Path("table.py").write_text(
        "rows = ['tiny.py']; kind = 'germination'; columns = ['images', 'count_manual']\n"
        "figures = ['treatments', 'bright_and_dark']"
    )
    Path("sheet.csv").write_text(
        "image,compound,dose\ntrain,X,9\nval,X,9\ntest/*0.jpg,X,5\ntest/*1.jpg,water,0\n"
    )
    steps, after_update = [], CheckpointHook.after_update

    def stop_at_two(hook, runner):
        steps.append(runner.iter)
        hook._next_save = 0
        after_update(hook, runner)
        if steps == [1, 2]:
            raise RuntimeError("stopped")

    monkeypatch.setattr(CheckpointHook, "after_update", stop_at_two)
    options = dict(data=fields, samples="sheet.csv", budget=3)
    assert "stopped" in reproduce("table.py", "out", **options)["table"].failures["tiny"]
    table = reproduce("table.py", "out", **options)["table"]
    assert (steps.count(1), steps[-1]) == (1, 3)
    assert table.frame[["compound", "dose", "images", "count_manual"]].values.tolist() == [
        ["Control", "0", 1, 3],
        ["X", "5", 1, 3],
    ]
    assert [path.is_file() for path in table.files] == [True] * 5


def test_the_steps_of_the_manual(pytestconfig, monkeypatch, jobs, capsys):
    pages = (pytestconfig.rootpath / "docs" / name for name in ("ablation.md", "extending.md"))
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("my_study").mkdir()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            Path(code.split()[1]).write_text(code)
        else:
            command = shlex.split(code)[1:]
            assert main(command + ["--budget", "smoke"] * (command[0] == "reproduce")) == 0
    assert "4 of 8 runs are done already" in capsys.readouterr().out
    table = pd.read_csv("work_dirs/gating/gating.csv").set_index("model")
    assert (table.AP50.notna().all(), table.AP50_paper["YOLOv8"]) == (True, 0.501)
    assert table.million_parameters["YOLOv8 + gate"] > table.million_parameters["YOLOv8"]
    effects = pd.read_csv("work_dirs/gating/gating.effects.csv")
    assert {*effects.query("kind == 'switch'").name} == {"MFF", "gate"}
    assert not list(Path("work_dirs").rglob("*.pth"))


def test_folds_run_in_a_worker_and_only_true_words_are_inherited(fields):
    Path("table.py").write_text(
        "_base_ = 'mmspore::tables/fusarium_table3.py'\nfigures = []\n"
        "rows = dict.fromkeys(_base_.rows) | {'Compact': 'fusarium/compact_keypoints.py'}"
    )
    options = {"measuring.input_size": (48, 48), "train_dataloader.batch_size": 2}
    options["train_dataloader.num_workers"] = 1
    shared = dict(data=fields, group_by="image", budget=2, folds=2, cfg_options=options)
    table = reproduce("table.py", "out", **shared)["table"]
    assert table.frame[["seeds", "split", "input"]].values.tolist() == [
        [2, "each of 2 folds in turn", "48 × 48 px"]
    ]
    tested = [json.loads(p.read_text())["images"] for p in Path("out").rglob("metrics.json")]
    assert sorted(tested) == [3, 4]
    text = table.files[0].read_text(encoding="utf-8")
    assert ("our own model" in text, "HRNet" in text) == (True, False)


@pytest.mark.slow
def test_a_smoke_run_writes_every_table():
    tables = reproduce("all", "out", budget="smoke")
    assert tables.keys() == list_tables().keys()
    # After a few steps a germling network finds no body, so there is no call or tube to score.
    unscored = dict(germling_ablation=["Not measured for any row: same_call, tube_error."])
    for name, table in tables.items():
        assert not table.failures
        text = table.files[0].read_text(encoding="utf-8")
        assert re.findall("Not measured.*", text) == unscored.get(name, [])
    assert not list(Path("out").rglob("*.pth"))
