import logging
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
import timm
import torch

from mmspore.apis.analyze_logs import read_log
from mmspore.apis.dataset import convert_dataset
from mmspore.apis.print_config import print_config
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.config import data_setup
from mmspore.engine.config.files import read_config
from mmspore.engine.runner import train_loop
from mmspore.errors import UserError

EVERY_STEP = {"default_hooks.logger.interval": 1, "default_hooks.checkpoint.seconds": 0}


def learning_rates(work_dir):
    return read_log(work_dir).lr.dropna().tolist()


def test_a_checkpoint_describes_its_model(trained):
    spec = read_checkpoint(trained).spec
    assert (spec.classes, spec.germinated, spec.mode) == (("Ag", "Ng"), ("Ag",), "tiled")
    assert spec.diameter == pytest.approx(64, rel=0.15)
    assert spec.simulated
    assert spec.trained_on == "8 simulated images of fields"


def test_minutes_hold_the_whole_schedule(tiny, fields, monkeypatch):
    class Clock:
        """Each reading is a second later, so a step takes 1 s of a 3 s round."""

        ticks = count(train_loop.time.time())
        time = monotonic = staticmethod(ticks.__next__)

    monkeypatch.setattr(train_loop, "time", Clock)
    monkeypatch.setattr(train_loop, "LEAST_STEPS", 10)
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
    assert read_config("run/tiny.py").train_cfg.steps == len(rates)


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
        (["--launcher", "pytorch"], "did not start this process"),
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


def test_fine_tuning_keeps_the_rows_of_shared_classes(tiny, relabelled, trained, caplog):
    caplog.set_level(logging.INFO, "mmspore")
    data, frozen = relabelled("Ag", "sprouted"), {"optim_wrapper.optimizer.lr": 0}
    tuned = train(
        tiny, data=data, load_from=trained, germinated=["sprouted"], steps=1, cfg_options=frozen
    )
    before, after = read_checkpoint(trained), read_checkpoint(tuned)
    assert after.spec.germinated == ("sprouted",)
    old, new = (each.weights["bbox_head.classify.weight"] for each in (before, after))
    assert torch.equal(new[after.classes.index("Ng")], old[1])
    assert not torch.equal(new[after.classes.index("sprouted")], old[0])
    assert torch.equal(*(each.weights["bbox_head.box.weight"] for each in (before, after)))
    assert caplog.text.count("New: bbox_head.classify.\n") == 1


def test_a_start_is_narrowed_to_the_config_and_never_widened(tiny, fields, trained):
    stem, key = "backbone.backbone.body.conv_stem.weight", "model.backbone.backbone.narrow_to"
    options = dict(data=fields, steps=1, overwrite=True)
    frozen = {"optim_wrapper.optimizer.lr": 0}
    narrower = train(
        tiny, load_from=trained, cfg_options={**frozen, key: {"body.conv_stem": 8}}, **options
    )
    before, after = (read_checkpoint(path).weights[stem] for path in (trained, narrower))
    kept = (before[:, None] == after).flatten(2).all(2).nonzero()[:, 0].tolist()
    assert len(kept) == len(after) == 8 < len(before)
    assert kept != list(range(8))
    assert score(tiny, narrower)["images"]
    other_layer = {key: {"body.blocks.0.0.conv": 8}}
    assert score(tiny, narrower, cfg_options=other_layer) == score(tiny, narrower)
    again = train(tiny, load_from=narrower, cfg_options=frozen, work_dir="again", **options)
    assert torch.equal(read_checkpoint(again).weights[stem], after)


def test_a_class_that_the_model_lacks_names_both_lists(tiny, relabelled, trained):
    with pytest.raises(UserError, match=r"classes .*Zg.*, but the model has Ag, Ng"):
        score(tiny, trained, data=relabelled("Ag", "Zg"))


def test_loader_workers_keep_to_the_cores_allotted(tiny, fields, monkeypatch):
    monkeypatch.setattr(data_setup, "has_gpu", lambda: True)
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 6)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert "num_workers=3" in print_config(tiny, data=fields)


@pytest.mark.parametrize("option", ["resume", "load_from"])
def test_a_start_that_would_run_code_is_refused(tiny, fields, option):
    class Marks:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"state_dict": Marks()}, "bad.pth")
    with pytest.raises(UserError, match="refused"):
        train(tiny, data=fields, **{option: "bad.pth"})
    assert not Path("ran").exists()


def test_tensorboard_and_pictures_leave_a_config_in_the_work_dir_alone(tiny, fields):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    config = Path(shutil.copy(tiny, "mine.py"))
    options = ["--steps", "1", "--work-dir", ".", "--tensorboard", "--show-dir", "seen"]
    assert main(["train", "mine.py", "--data", str(fields), *options]) == 0
    assert config.read_text() == tiny.read_text()
    logged = events.EventAccumulator(str(next(Path().glob("*/vis_data")))).Reload()
    assert logged.Scalars("loss")[0].value == pytest.approx(read_log(".").loss[0])
    assert len(logged.Scalars("AP50")) == len(list(Path("seen").glob("*.jpg"))) == 1
