"""No useless model and no circular score looks like a result."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from mmspore.apis.export import export
from mmspore.apis.germination import germination
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.datasets import training_data
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.runner.measure_loop import MeasureLoop
from mmspore.errors import UserError
from mmspore.models.heads.centre import CentreHead


@pytest.mark.parametrize("start", [None, "fusarium"])
@pytest.mark.parametrize(("old", "new"), [("Ng", "Ag"), ("Ag", "Ng")])
def test_spores_of_one_kind_are_refused(tiny, relabelled, start, old, new):
    with pytest.raises(UserError, match="would call every spore so"):
        train(tiny, data=relabelled(old, new), load_from=start)
    assert not Path("work_dirs").exists()


def test_unreviewed_predictions_are_never_labels(tiny, fields):
    germination([fields], "result", "fusarium", keypoints="none", diameter=64)
    with pytest.raises(UserError, match="nobody has reviewed"):
        train(tiny, data="result/labels")
    for count, path in enumerate(sorted(Path("result/labels").glob("*.json"))[:2], 1):
        content = json.loads(path.read_text())
        path.write_text(json.dumps(dict(content, flags=content["flags"] | dict(reviewed=True))))
        training_data.forget_sources()
        source = training_data.load_training_data(dict(path="result/labels"))
        assert sum(map(len, source.splits.values())) == count


def test_one_labelled_image_is_scored_but_not_trained_on(tiny, fields):
    Path("one").mkdir()
    for path in fields.glob("fusarium_00000.*"):
        shutil.copy(path, "one")
    metrics = score("compact_detector.py", "fusarium", data="one")
    assert metrics["images"] == 1 and metrics["AP50"] > 0.3
    with pytest.raises(UserError, match="none can be held out"):
        train(tiny, data="one")


def test_the_starting_weights_win_if_training_spoils_them(tiny, fields, caplog):
    caplog.set_level(logging.INFO, "mmspore")
    options = {
        "optim_wrapper.optimizer.lr": 1.0,
        "custom_hooks": [dict(type="EMAHook", momentum=0.9)],
    }
    best = read_checkpoint(
        train(tiny, data=fields, load_from="fusarium", steps=3, cfg_options=options)
    )
    start = read_checkpoint("fusarium", "detection")
    torch.testing.assert_close(best.weights, start.weights, check_dtype=False)
    assert (best.spec.trained_on, best.training_images) == (
        start.spec.trained_on,
        start.training_images,
    )
    assert "holds the starting weights" in caplog.text


def test_starting_weights_are_not_scored_on_their_own_training_images(
    tiny, fields, trained, caplog
):
    caplog.set_level(logging.INFO, "mmspore")
    learned = training_data.load_training_data(read_checkpoint(trained).config["data"]).splits[
        "train"
    ]
    for split, part in dict(train=learned[:6], val=learned[6:]).items():
        Path("again", split).mkdir(parents=True)
        for path in (each for field in part for each in fields.glob(f"{field.path.stem}.*")):
            shutil.copy(path, Path("again", split))
    train(tiny, data="again", load_from=trained, steps=1)
    assert "starting weights" not in caplog.messages[-1].casefold()


def test_a_budget_too_small_to_learn_in_fails_and_keeps_no_model(tiny, fields):
    with pytest.raises(UserError, match="left time for 2 of the 50 steps"):
        options = {"train_cfg.max_iters": 1000}
        train(
            tiny,
            data=fields,
            load_from="fusarium",
            minutes=1e-4,
            work_dir="run",
            cfg_options=options,
        )
    assert not list(Path("run").glob("*.pth"))


def test_a_run_stopped_while_validating_has_lost_no_step(tiny, fields, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MeasureLoop, "_measure", stop)
    with pytest.raises(KeyboardInterrupt):
        train(tiny, data=fields, steps=2, work_dir="run")
    assert read_checkpoint("run/last.pth").resume["loop"]["_iter"] == 2


def test_partly_marked_fields_reach_the_loss_as_such_and_no_score(tiny, fields, monkeypatch):
    read, loss, seen = training_data.read_labels, CentreHead.loss, []

    def all_but_one_partial(path):
        labelled = read(path)
        marked = [replace(field, partial=n > 0) for n, field in enumerate(labelled.fields)]
        return replace(labelled, fields=tuple(marked))

    monkeypatch.setattr(training_data, "read_labels", all_but_one_partial)
    monkeypatch.setattr(CentreHead, "loss", lambda *given: seen.append(given[2]) or loss(*given))
    shutil.copytree(fields, "partly")
    train(tiny, data="partly", steps=1, validate=False)
    assert seen[0].partial.any()
    assert score("compact_detector.py", "fusarium", data="partly", split="all")["images"] == 1


@pytest.mark.parametrize("exported", [False, True])
def test_a_manual_check_leaves_out_the_models_training_images(fields, tuned, exported):
    model = export(tuned, "m.onnx") if exported else tuned
    arguments = dict(model=model, diameter=64, tables_only=True)
    result = germination([fields], "result", manual=fields, **arguments)
    assert len(result.agreement.images) == 2
    learned = min(set(result.images.image) - set(result.agreement.images.image))
    Path("counts.csv").write_text(f"image,spores,germinated\n{learned},5,3\n")
    with pytest.raises(UserError, match="trained on every image that is scored"):
        germination([fields], "other", manual="counts.csv", **arguments)


def test_a_run_is_not_resumed_with_another_recipe(tiny, trained):
    shutil.copytree(trained.parent, "run")
    with pytest.raises(UserError, match="trained with another batch_size"):
        train(tiny, work_dir="run", resume=True, cfg_options={"train_dataloader.batch_size": 3})
    assert train("run/tiny.py", work_dir="run", resume=True).read_bytes() == trained.read_bytes()
