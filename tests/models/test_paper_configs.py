import re
from itertools import product

import pandas as pd
import pytest
import torch
from mmengine import Config

from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine.checkpoints import read_checkpoint
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope

SHALLOW = {"model.backbone.depths": (1, 1, 1, 1), "model.backbone.widths": (8, 8, 64, 512)}
NANO = {f"model.{part}.variant": "yolov8n" for part in ("backbone", "neck", "bbox_head")}
# What makes each config small enough for a quick step, and spares it a download.
SHRUNK = {
    "efficientdet_d0.py": {"model.backbone.pretrained": False},
    "uniformer_cgs.py": {**SHALLOW, "model.head.input_size": (64, 64)},
    "fusarium/rtmdet_s.py": {"train_dataloader.dataset.pipeline.2.scale": (64, 64)},
    "fusarium/rtmpose_m.py": {
        "model.backbone.deepen_factor": 0.1,
        "model.head.in_featuremap_size": (2, 2),
        "model.head.input_size": (64, 64),
        "model.head.decoder.input_size": (64, 64),
        "train_dataloader.dataset.pipeline.1.encoder.input_size": (64, 64),
    },
    "fusarium/yolov8s.py": NANO,
    "botrytis_yolo11l.py": NANO,
    "rice_svbdete.py": NANO,
    "botrytis/retinanet.py": {
        "model.backbone.init_cfg": None,
        "model.backbone.depth": 18,
        "model.neck.in_channels": [64, 128, 256, 512],
        "train_dataloader.dataset.pipeline.2.scale": (64, 64),
    },
}


@pytest.fixture
def trained(small_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def one_step(config):
        options = {"measuring.input_size": (64, 64), "train_dataloader.batch_size": 2}
        options |= SHRUNK[config]
        return train(config, data=small_fields(), steps=1, validate=False, cfg_options=options)

    return one_step


@pytest.mark.parametrize("paper", ["fusarium", "botrytis", "rice"])
def test_readmes_list_each_config_with_its_parameters(paper, configs, count_parameters):
    folder = configs / paper
    readme = (folder / "README.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"\]\((\S+\.py)\) \|.*\| ([\d,]+) \|", readme))
    assert listed.keys() > {path.name for path in folder.glob("*.py")}
    for name, count in listed.items():
        model = Config.fromfile(folder / name).model
        with task_scope("keypoints" if "head" in model else "detection"):
            assert f"{count_parameters(model):,}" == count, name


@pytest.mark.parametrize(
    "config",
    ["fusarium/yolov8s.py", "botrytis_yolo11l.py", "botrytis/retinanet.py", "rice_svbdete.py"],
)
def test_a_detector_takes_a_step_with_its_recipe(config, trained):
    best = trained(config)
    assert read_checkpoint(best).spec.nested == config.startswith("rice")
    assert read_checkpoint(best.with_name("last.pth")).resume["optimizer"]["state"]


@pytest.mark.parametrize(
    ("detector", "keypoints"),
    [("efficientdet_d0.py", "uniformer_cgs.py"), ("fusarium/rtmdet_s.py", "fusarium/rtmpose_m.py")],
)
def test_a_pair_runs_through_germination(detector, keypoints, trained, small_fields, tmp_path):
    image = next(small_fields().rglob("*.jpg"))
    models = ["--model", str(trained(detector)), "--keypoints", str(trained(keypoints))]
    options = ["--score", "0.005", "--tables-only", "--out", str(tmp_path / "out")]
    assert main(["germination", str(image), *models, *options]) == 0
    spores = pd.read_csv(tmp_path / "out" / "spores.csv")
    located = spores.loc[spores["class"] == "Ag", "head1_x":"tail2_y"]
    assert len(located) and located.notna().all(axis=None)


@pytest.mark.parametrize(("cbam", "gfhl", "simcc"), list(product([False, True], repeat=3)))
def test_one_key_switches_each_part_of_uniformer_cgs(cbam, gfhl, simcc, configs):
    cfg = Config.fromfile(configs / "uniformer_cgs.py")
    cfg.merge_from_dict(
        SHRUNK["uniformer_cgs.py"]
        | ({} if cbam else {"model.neck": None})
        | ({} if gfhl else {"model.head.loss": None})
        | ({} if simcc else {"model.head.type": "mmspore.HeatmapHead"})
    )
    with task_scope("keypoints"):
        model = MODELS.build(cfg.model)
    usual = "KLDiscretLoss" if simcc else "KeypointMSELoss"
    assert model.with_neck == cbam
    assert type(model.head.loss_module.loss).__name__ == ("GFHLoss" if gfhl else usual)
    feats = model.extract_feat(torch.rand(2, 3, 64, 64))
    losses = model.head.keypoint_loss(feats, 64 * torch.rand(2, 4, 2), torch.ones(2, 4))
    losses["loss_kpt"].backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())
