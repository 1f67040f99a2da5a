"""What a researcher who knows MMDetection and MMPose types, and expects."""

import json
import logging
import pickle
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmspore.apis.analyze_logs import read_log
from mmspore.apis.dataset import convert_dataset
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.engine.config.files import read_config
from mmspore.errors import UserError
from mmspore.inference.detection import detect
from mmspore.inference.keypoints import locate_keypoints
from mmspore.inference.mirrors import MirroredRuntime
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.registry import MODELS
from mmspore.upstream import devices

FROZEN = {"optim_wrapper.optimizer.lr": 0}
SHIPPED = dict(config="compact_detector.py", checkpoint="fusarium", diameter=64)


def child_of(config, text):
    Path("child.py").write_text(f"_base_ = {str(config)!r}\n{text}")
    return "child.py"


def test_mmdetections_functions_find_what_measuring_does(tuned, fields):
    from mmdet.apis import DetInferencer, inference_detector, init_detector

    config, image = str(tuned.with_name("tiny.py")), str(fields / "fusarium_00000.jpg")
    expected = detect(open_runtime(tuned), read_image(Path(image)), 0.05)
    model = init_detector(config, str(tuned), device="cpu")
    assert model.dataset_meta["classes"] == ("Ag", "Ng") and len(expected) > 3
    for given in (image, read_image(Path(image))[..., ::-1]):
        found = inference_detector(model, given).pred_instances
        np.testing.assert_allclose(found.bboxes, expected.boxes, atol=0.01)
        assert found.labels.tolist() == expected.labels.tolist()

    inferencer = DetInferencer(config, str(tuned), device="cpu", show_progress=False)
    (found,) = inferencer(image, out_dir="seen")["predictions"]
    np.testing.assert_allclose(found["scores"], expected.scores, atol=1e-4)
    assert Path("seen/vis/fusarium_00000.jpg").is_file()


def test_mmposes_functions_place_what_measuring_does(fields):
    from mmpose.apis import inference_topdown, init_model

    options = FROZEN | {"train_dataloader.batch_size": 2}
    start = dict(load_from="fusarium_keypoints", steps=1, validate=False)
    best = train("compact_keypoints.py", data=fields, cfg_options=options, **start)
    field = read_labels(fields).fields[0]
    model = init_model(best.with_name("compact_keypoints.py"), str(best), device="cpu")
    found = inference_topdown(model, str(field.path), field.objects.boxes)
    expected, _ = locate_keypoints(open_runtime(best), read_image(field.path), field.objects.boxes)
    points = np.concatenate([sample.pred_instances.keypoints for sample in found])
    np.testing.assert_allclose(points, expected, atol=0.05)
    assert model.dataset_meta["keypoint_id2name"][2] == "Tail1"


def test_the_saved_config_is_the_one_that_trained(fields, narrow_options):
    options = narrow_options(read_config("uniformer_cgs.py"))
    Path("run").mkdir()
    read_config("uniformer_cgs.py", options).dump("run/own.py")
    best = train("run/own.py", data=fields, steps=1, work_dir="run", validate=False)
    saved = Path("run/own_as_trained.py")
    text = saved.read_text()
    assert Config.fromfile(saved).model.head.input_size == (64, 64)
    assert score(saved, best, work_dir="run")["images"] == 1
    assert [path.read_text() for path in Path("run").glob("*as_trained*")] == [text]
    again = read_checkpoint(train(saved, work_dir="again"))
    torch.testing.assert_close(again.weights, read_checkpoint(best).weights)


def test_print_config_shows_what_data_changes(fields):
    assert (
        main(["print_config", "rice/yolov8s.py", "--data", str(fields), "--save-path", "a.json"])
        == 0
    )
    cfg = Config.fromfile("a.json")
    assert cfg.model.bbox_head.num_classes == 2
    assert cfg.train_dataloader.dataset.spec.classes == ["Ag", "Ng"]


def test_a_test_follows_edits_of_measuring_but_keeps_the_options_of_training(tiny, tuned, caplog):
    caplog.set_level(logging.INFO, "mmspore")
    plain = score(tiny, tuned, score=0.05)
    assert "Measuring with nms_iou" not in caplog.text
    edited = score(child_of(tiny, "measuring = dict(nms_iou=0.99)"), tuned, score=0.05)
    assert "nms_iou=0.99, where the checkpoint has 0.45" in caplog.text
    assert edited["precision"] < plain["precision"]
    assert edited == score(tiny, tuned, score=0.05, cfg_options={"measuring.nms_iou": 0.99})


@pytest.mark.parametrize(
    ("edit", "options", "factor"),
    [
        ("train_dataloader = dict(batch_size=4)", {}, 4 / 16),
        ("", {"train_dataloader.batch_size": 4, "optim_wrapper.accumulative_counts": 2}, 8 / 16),
        ("auto_scale_lr = dict(_delete_=True)", {"train_dataloader.batch_size": 4}, 4 / 2),
    ],
)
def test_the_learning_rate_follows_the_batch(tiny, fields, edit, options, factor):
    arguments = dict(data=fields, steps=1, work_dir="run", validate=False, auto_scale_lr=True)
    train(child_of(tiny, edit), cfg_options=options | {"param_scheduler": []}, **arguments)
    assert read_log("run").lr[0] == pytest.approx(5e-3 * factor)


def test_predictions_are_scored_alike_by_pycocotools_and_pickled(fields):
    convert_dataset(fields, to="coco", out=Path("coco"))
    (labels,) = Path("coco").rglob("*.json")
    content = json.loads(labels.read_text())
    for entry in content["images"] + content["categories"]:
        entry["id"] += 100
    for entry in content["annotations"]:
        entry.update(image_id=entry["image_id"] + 100, category_id=entry["category_id"] + 100)
    labels.write_text(json.dumps(content))

    metrics = score(**SHIPPED, data="coco", split="all", predictions="found.json", out="found.pkl")
    for truth in map(COCO, (labels, "found.labels.json")):
        scoring = COCOeval(truth, truth.loadRes("found.json"), "bbox")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        assert scoring.stats[0] == pytest.approx(metrics["AP50_95"], abs=1e-3)
    assert metrics["AP50_95"] > 0.2
    samples = pickle.loads(Path("found.pkl").read_bytes())
    assert len(samples) == 10 and samples[0]["pred_instances"]["bboxes"].shape[1] == 4


def test_mirrored_views_give_a_mirrored_image_the_mirrored_result(fields):
    field = read_labels(fields).fields[0]
    image, boxes = read_image(field.path), field.objects.boxes[field.objects.labels == 0]
    detector = MirroredRuntime(open_runtime(read_checkpoint("fusarium", "detection").path))
    seen, mirrored = (detect(detector, each, 0.5, 40) for each in (image, image[:, ::-1].copy()))
    assert len(seen)
    np.testing.assert_allclose(256 - mirrored.boxes[:, [2, 0]], seen.boxes[:, [0, 2]], atol=0.01)

    locator = open_runtime("fusarium_keypoints")
    plain, joined = (
        locate_keypoints(r, image, boxes)[0] for r in (locator, MirroredRuntime(locator))
    )
    assert 0 < np.median(abs(plain - joined)) < 1


@pytest.mark.parametrize("option", ["tta", "amp"])
def test_tta_and_amp_move_a_score_a_little(fields, option, monkeypatch):
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: True)
    plain, changed = (score(**SHIPPED, data=fields, **{option: on}) for on in (False, True))
    assert 0 < abs(changed["IoU"] - plain["IoU"]) < 0.1


def test_amp_trains_on_a_cpu_that_has_it(tiny, fields, monkeypatch, capsys):
    command = ["train", str(tiny), "--data", str(fields), "--steps", "1", "--amp", "--no-validate"]
    for has, status in ((False, 2), (True, 0)):
        monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda has=has: has)
        assert main(command) == status
    printed = capsys.readouterr()
    assert "AVX-512 BF16" in printed.err and "trains in bfloat16" in printed.out


def test_plain_yolo_weights_start_the_rice_papers_network(fields, narrow_options, caplog):
    caplog.set_level(logging.INFO, "mmspore")
    plain = read_config("rice/yolov8s.py", {"model.bbox_head.num_classes": 80})
    plain.merge_from_dict(narrow_options(plain) | {"model.bbox_head.num_classes": 80})
    weights = MODELS.build(plain.model).state_dict()
    torch.save(dict(state_dict=weights), "yolov8s.pth")
    options = narrow_options(read_config("rice_svbdete.py")) | FROZEN
    arguments = dict(data=fields, steps=1, validate=False, cfg_options=options)
    started = read_checkpoint(train("rice_svbdete.py", load_from="yolov8s.pth", **arguments))
    for name in ("backbone.stages.32.down.conv.weight", "neck.bottom_up.32.merge.conv.weight"):
        assert torch.equal(started.weights[name], weights[name])
    (line,) = (text for text in caplog.messages if text.startswith("Loaded"))
    assert "from yolov8s.pth" in line and "layers of backbone" in line.partition("New:")[2]
    assert "The paper starts" not in caplog.text

    with pytest.raises(UserError, match="is of another network"):
        train("rice_svbdete.py", load_from="fusarium", work_dir="other", **arguments)


def test_a_start_from_scratch_is_said_where_the_paper_had_weights(tiny, fields, caplog):
    assert read_config("botrytis/yolo11n.py").paper_pretraining == "COCO"
    train(child_of(tiny, "paper_pretraining = 'COCO'"), data=fields, steps=1, validate=False)
    assert "The paper starts from COCO weights. This run starts from scratch." in caplog.text


def test_a_model_of_another_task_gives_way_to_its_companion(trained):
    own = read_checkpoint(trained)
    spec = replace(own.spec, companions=dict(keypoints="fusarium_keypoints"))
    replace(own, path=Path("both.pth"), spec=spec).save()
    assert read_checkpoint("both.pth", "detection").path.name == "both.pth"
    assert read_checkpoint("both.pth", "keypoints").path.name == "fusarium_keypoints.pth"


def test_weights_come_from_a_url_once(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=trained.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            read_checkpoint(f"{address}/best.pth")
            with pytest.raises(UserError, match=r"could not be downloaded .*404"):
                read_checkpoint(f"{address}/absent.pth")
        finally:
            server.shutdown()
    assert read_checkpoint(f"{address}/best.pth").spec == read_checkpoint(trained).spec


def test_training_prints_a_few_lines_and_logs_the_rest(tiny, fields, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert (
        main(["train", str(tiny), "--data", str(fields), "--steps", "2", "--work-dir", "run"]) == 0
    )
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) <= 8 and "Training" in printed.err
    assert "holds the weights of step 2" in printed.out.splitlines()[-1]
    assert "System environment" in next(Path("run").glob("*/*.log")).read_text()
