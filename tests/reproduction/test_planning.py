"""Which runs a table asks for. Nothing here trains."""

import json
import shutil
from pathlib import Path

import pytest

from mmspore.apis.reproduce import list_tables, reproduce
from mmspore.apis.simulate import simulate
from mmspore.cli.main import main
from mmspore.datasets.training_data import load_training_data
from mmspore.errors import UserError
from mmspore.reproduction.catalogue import find_tables
from mmspore.reproduction.definitions import read_table_config
from mmspore.reproduction.plans import Planner, Settings

NECK = """
from mmspore.models.necks.top_down import TopDownNeck
from mmspore.registry import MODELS
from study_helper import WIDTH

@MODELS.register_module(force=True)
class StudyNeck(TopDownNeck):
    pass
"""


def plan_of(data, budget=5, imports=(), seeds=1, folds=None, **options):
    planner = Planner(Settings(Path("out"), dict(path=str(data)), seeds, options, imports, folds))
    plan = planner.outline(read_table_config(Path("table.py")), budget)
    planner.add_runs(plan)
    return plan


def folders(data, **options):
    return [run.folder.name for run in plan_of(data, **options).all_runs]


def test_a_run_follows_its_config_budget_and_data_but_not_their_place(fields):
    Path("table.py").write_text("rows = ['tiny.py']")
    first = folders(fields)
    moved = Path(shutil.copytree(fields, "moved"))
    assert folders(moved) == first
    assert folders(fields, budget=6) != first
    assert folders(fields, **{"train_dataloader.batch_size": 3}) != first
    label = moved / "train/fusarium_00000.json"
    content = json.loads(label.read_text())
    content["shapes"][0]["points"][0][0] += 1
    label.write_text(json.dumps(content))
    assert folders(moved) != first


def test_only_the_row_that_uses_an_edited_module_goes_stale(fields, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("study_neck.py").write_text(NECK)
    Path("study_helper.py").write_text("WIDTH = 1")
    own = "dict(config='tiny.py', name='own', options={'model.neck.type': 'mmspore.StudyNeck'})"
    Path("table.py").write_text(f"rows = ['tiny.py', {own}]")
    first = folders(fields, imports=["study_neck"])
    Path("study_helper.py").write_text("WIDTH = 1  # a comment")
    assert folders(fields, imports=["study_neck"]) == first
    Path("study_helper.py").write_text("WIDTH = 2")
    stock, edited = folders(fields, imports=["study_neck"])
    assert (stock == first[0], edited == first[1]) == (True, False)


def test_every_shipped_table_reads_and_its_published_rows_exist():
    assert all(list_tables().values())
    for path in find_tables(["all", "tables/narrowed/rice_ablation.py"]):
        table = read_table_config(path)
        models = {record["model"] for record in table.published if "model" in record}
        assert models <= {row.name for row in table.rows}, path
        for record in table.published:
            assert {*record} & {*table.columns}, path


def test_data_that_suits_no_table_of_a_paper_is_refused(fields, capsys):
    assert main(["reproduce", "rice", "--data", str(fields), "--out", "out"]) == 2
    printed = capsys.readouterr()
    assert "Skipping rice_table4" in printed.out
    assert "suits none" in printed.err


def test_data_tables_count_what_is_labelled():
    simulate("stems", "stems", images=3, size=(256, 256))
    shapes = [s for p in Path("stems").glob("*.json") for s in json.loads(p.read_text())["shapes"]]
    tables = reproduce(["fusarium", "rice_table1"], "out", data="stems")
    assert list(tables) == ["rice_table1"]
    boxes = tables["rice_table1"].frame.set_index("class")
    assert boxes.boxes["small"] == sum(shape["label"] == "small" for shape in shapes)
    assert (boxes.boxes["total"], boxes.images["total"]) == (len(shapes), 3)
    assert boxes.boxes_paper["small"] == 30854


def test_groups_come_from_the_sample_sheet(fields):
    Path("sheet.csv").write_text(
        "image,compound,dose,Magnification\ntrain,Prochloraz,5,10\nval,Prochloraz,7,10\ntest,CK,0,40x\n"
    )
    (table,) = reproduce("fusarium_table1", "out", data=fields, samples="sheet.csv").values()
    groups = table.frame.set_index(["compound", "magnification"])
    found = groups.loc["Prochloraz", "10x"]
    assert (found.doses, found.groups, found.images, found.groups_paper) == ("5; 7", 2, 5, 4)
    assert groups.loc["Control", "40x"].images == 2


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("rows = ['absent.py']", [], "absent.py"),
        ("title = 'x'", [], "no rows"),
        ("rows = [dict(file='tiny.py')]", [], "row 1"),
        ("rows = ['tiny.py', 'tiny.py']", [], "two rows"),
        ("rows = ['tiny.py']; figures = ['pie']", [], "pie"),
        ("rows = ['tiny.py']", ["--budget", "0"], "--budget 0"),
        ("rows = ['tiny.py']", ["--seeds", "0"], "--seeds 0"),
        ("rows = ['tiny.py']", ["--folds", "1"], "--folds 1"),
        ("rows = ['tiny.py']; kind = 'latency'", ["--folds", "3"], "one split"),
        ("rows = ['tiny.py']; base = 'other'", [], "base 'other'"),
        ("rows = ['tiny.py']", ["--data", "absent"], "no such folder"),
        ("rows = ['tiny.py']", ["--samples", "table.py"], "--data"),
    ],
)
def test_mistakes_are_named_before_any_work(table, options, cause, capsys):
    Path("table.py").write_text(table)
    assert main(["reproduce", "table.py", "--out", "out", *options]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


def test_folds_test_every_image_once_and_keep_slides_together():
    for slide in range(6):
        simulate(
            "fusarium",
            f"slides/{slide}",
            images=2,
            size=(96, 96),
            diameter=32,
            spores=1,
            seed=slide,
        )
    Path("table.py").write_text("rows = ['tiny.py']")
    runs = plan_of("slides", seeds=2, folds=3).all_runs
    assert len({run.folder for run in runs}) == 6
    tested = []
    for run in runs[::2]:
        splits = load_training_data(run.cfg.data).splits
        slides = [{field.path.parent for field in fields} for fields in splits.values()]
        assert sorted(map(len, slides)) == [1, 2, 3]
        assert len(set.union(*slides)) == 6
        tested += [field.name for field in splits["test"]]
    assert len({*tested}) == len(tested) == 12
    with pytest.raises(UserError, match="too few for 7 folds"):
        plan_of("slides", folds=7)


def test_starting_weights_are_read_from_the_model_and_not_inherited_as_words(fields):
    smaller = {"depth": 18, "init_cfg": dict(checkpoint="timm://resnet18.a1_in1k")}
    rows = {
        "18": dict(config="botrytis/retinanet.py", options={"model.backbone": smaller}),
        "random": dict(config="botrytis/retinanet.py", options={"model.backbone.init_cfg": None}),
        "timm": "efficientdet_d0.py",
    }
    Path("table.py").write_text(f"rows = {rows}")
    assert [run.pretraining for run in plan_of(fields).all_runs] == [
        "timm://resnet18.a1_in1k in place of COCO",
        "none in place of COCO",
        "efficientnet_b0.ra_in1k",
    ]
