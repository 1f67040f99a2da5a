import json
import logging
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import timm
import torch

from mmspore.apis.dataset import convert_dataset
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine import train_loop
from mmspore.engine.checkpoints import read_checkpoint
from mmspore.engine.runner import SporeRunner
from mmspore.errors import UserError

EVERY_STEP = {"default_hooks.logger.interval": 1, "default_hooks.checkpoint.seconds": 0}


def learning_rates(work_dir):
    (log,) = Path(work_dir).glob("*/vis_data/scalars.json")
    return [line["lr"] for line in map(json.loads, log.read_text().splitlines()) if "lr" in line]


def relabelled(fields, old, new):
    copy = Path(shutil.copytree(fields, "relabelled"))
    for path in copy.glob("fusarium*.json"):
        path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))
    return copy


def test_a_checkpoint_describes_its_model(trained):
    spec = read_checkpoint(trained).spec
    assert (spec.classes, spec.germinated, spec.mode) == (("Ag", "Ng"), ("Ag",), "tiled")
    assert spec.diameter == pytest.approx(64, rel=0.15)
    assert spec.simulated
    assert spec.trained_on == "8 simulated images of fields"


@pytest.mark.parametrize("averaged", [False, True])
def test_a_resumed_run_ends_where_an_undisturbed_one_does(
    tiny, fields, trained, monkeypatch, averaged
):
    options = {"custom_hooks": [dict(type="EMAHook", momentum=0.2)]} if averaged else {}
    whole = train(tiny, data=fields, work_dir="whole", cfg_options=options) if averaged else trained
    save = SporeRunner.save

    def save_then_die(runner, name, **arguments):
        save(runner, name, **arguments)
        if name == "last.pth":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SporeRunner, "save", save_then_die)
        train(tiny, data=fields, work_dir="run", cfg_options=options)
    assert read_checkpoint("run/last.pth").resume["loop"]["_iter"] == 6
    train(tiny, work_dir="run", resume=True, cfg_options=options)  # --data is remembered

    resumed, expected = (
        read_checkpoint("run/last.pth"),
        read_checkpoint(whole.with_name("last.pth")),
    )
    torch.testing.assert_close(resumed.weights, expected.weights)
    assert resumed.resume["best_score"] == expected.resume["best_score"]


def test_minutes_hold_the_whole_schedule(tiny, fields, monkeypatch):
    class Clock:
        """Each reading is a second later, so a step takes 1 s of a 3 s round."""

        ticks = count(train_loop.time.time())
        time = monotonic = staticmethod(ticks.__next__)

    monkeypatch.setattr(train_loop, "time", Clock)
    options = EVERY_STEP | {
        "train_cfg.max_iters": 1200,
        "param_scheduler.0.end": 300,
        "param_scheduler.1.begin": 300,
    }
    train(tiny, data=fields, minutes=1, work_dir="run", cfg_options=options)
    rates = learning_rates("run")
    assert 10 < len(rates) < 30
    assert rates[0] == pytest.approx(5e-4)
    assert max(rates) > 4.5e-3
    assert rates[-1] < 1.5e-3
    assert read_checkpoint("run/last.pth").resume["loop"]["position"] == 1200


def test_steps_rescale_a_schedule_in_epochs(tiny, fields):
    options = EVERY_STEP | {
        "train_cfg": dict(_delete_=True, type="mmspore.BudgetTrainLoop", max_epochs=100),
        "param_scheduler": [dict(type="MultiStepLR", milestones=[50, 75], gamma=0.1)],
    }
    train(tiny, data=fields, steps=4, work_dir="run", cfg_options=options)
    assert learning_rates("run") == pytest.approx([5e-3, 5e-3, 5e-4, 5e-5])


def test_a_finished_run_is_not_overwritten(tiny, fields, trained, capsys):
    before = trained.read_bytes()
    assert main(["train", str(tiny), "--data", str(fields), "--work-dir", str(trained.parent)]) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert trained.read_bytes() == before


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(tiny, fields):
    explosion = [dict(type="MultiStepLR", by_epoch=False, milestones=[6], gamma=1e38)]
    with pytest.raises(UserError, match="Lower the learning rate"):
        train(tiny, data=fields, work_dir="run", cfg_options={"param_scheduler": explosion})
    assert all(value.isfinite().all() for value in read_checkpoint("run/last.pth").weights.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "absent"], "no such folder"),
        (["--minutes", "0"], "must be above 0"),
        (["--cfg-options", "model.neck.type=Absent"], "Absent is not in the"),
        (["--cfg-options", "model.neck.depth=3"], "depth"),
        (["--cfg-options", "measuring.tile=3"], "tile"),
        (["--load-from", "absent.pth"], "no such file"),
    ],
)
def test_mistakes_get_a_short_message(tiny, fields, capsys, arguments, message):
    assert main(["train", str(tiny), "--data", str(fields), *arguments]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert len(error.splitlines()) <= 2


def test_a_failed_download_never_trains_from_random_weights(tiny, fields, monkeypatch):
    create = timm.create_model

    def offline(name, pretrained=False, **options):
        if pretrained:
            raise ConnectionError
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(UserError, match="could not be downloaded"):
        train(tiny, data=fields, cfg_options={"model.backbone.backbone.pretrained": True})


def test_without_data_a_simulated_set_is_drawn_and_named(tiny):
    options = {"data.simulated": dict(images=8, size=(192, 192), spores=4)}
    metrics = score(tiny, train(tiny, steps=1, cfg_options=options), cfg_options=options)
    assert "simulated" in metrics["data"]
    assert len(list(Path("data").glob("simulated-fusarium-*/*.jpg"))) == 8


@pytest.mark.parametrize("form", ["coco", "yolo", "voc"])
def test_every_label_format_trains(tiny, fields, form):
    convert_dataset(fields, to=form, out=Path(form))
    spec = read_checkpoint(train(tiny, data=form, steps=1)).spec
    assert spec.germinated == ("Ag",)


def test_fine_tuning_keeps_the_rows_of_shared_classes(tiny, fields, trained, caplog):
    caplog.set_level(logging.INFO, "mmspore")
    data, frozen = relabelled(fields, "Ag", "sprouted"), {"optim_wrapper.optimizer.lr": 0}
    tuned = train(
        tiny, data=data, load_from=trained, germinated=["sprouted"], steps=1, cfg_options=frozen
    )
    before, after = read_checkpoint(trained), read_checkpoint(tuned)
    assert after.spec.germinated == ("sprouted",)
    old, new = (each.weights["bbox_head.classify.weight"] for each in (before, after))
    assert torch.equal(new[after.classes.index("Ng")], old[1])
    assert not torch.equal(new[after.classes.index("sprouted")], old[0])
    assert torch.equal(*(each.weights["bbox_head.box.weight"] for each in (before, after)))
    assert caplog.text.count("shared classes: bbox_head.classify\n") == 1


def test_a_class_that_the_model_lacks_names_both_lists(tiny, fields, trained):
    with pytest.raises(UserError, match=r"classes .*Zg.*, but the model has Ag, Ng"):
        score(tiny, trained, data=relabelled(fields, "Ag", "Zg"))


def test_two_ranks_train_and_score_as_one_would(tiny, fields, pytestconfig):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    script = pytestconfig.rootpath / "tools" / "train.py"
    arguments = [tiny, "--data", fields, "--launcher", "pytorch", "--work-dir", "run"]
    subprocess.run([*launch, script, *arguments], check=True, capture_output=True, timeout=240)
    assert "GPU number: 2" in next(Path("run").glob("*/*[0-9].log")).read_text()
    validated = read_checkpoint("run/best.pth").spec.metrics
    alone = score(tiny, "run/best.pth", split="val")
    assert {key: alone[key] for key in validated} == pytest.approx(validated, abs=1e-3)
