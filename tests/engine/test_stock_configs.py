"""MMDetection's and MMPose's own configs, narrowed so that a step is quick."""

import pickle
from pathlib import Path

import pytest
import torch

from mmspore.apis.dataset import convert_dataset
from mmspore.apis.germination import germination
from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.errors import UserError

RETINANET = """
_base_ = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
model = dict(
    backbone=dict(init_cfg=None, base_channels=8),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    bbox_head=dict(in_channels=8, feat_channels=8, stacked_convs=1, num_classes=2),
    test_cfg=dict(score_thr=0.001),
)
_base_.train_dataloader.dataset.pipeline[2].scale = (128, 96)
_base_.val_dataloader.dataset.pipeline[1].scale = (128, 96)
_base_.test_dataloader.dataset.pipeline[1].scale = (128, 96)
train_cfg = dict(max_epochs=1)
"""
MASK_RCNN = """
_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
model = dict(
    backbone=dict(init_cfg=None, depth=18, base_channels=8),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    rpn_head=dict(in_channels=8, feat_channels=8),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=8), bbox_head=dict(in_channels=8, fc_out_channels=8)
    ),
)
_base_.train_dataloader.dataset.pipeline[2].scale = (128, 96)
_base_.val_dataloader.dataset.pipeline[1].scale = (128, 96)
"""
SIMCC = """
_base_ = "mmpose::body_2d_keypoint/simcc/coco/simcc_res50_8xb64-210e_coco-256x192.py"
model = dict(
    backbone=dict(init_cfg=None, depth=18, base_channels=8, stem_channels=8),
    head=dict(in_channels=64, deconv_out_channels=(8, 8, 8)),
)
train_dataloader = dict(batch_size=2)
"""


def written(name, text):
    Path(name).write_text(text)
    return name


def test_stock_models_train_on_users_labels_and_measure_together(fields):
    detector = train(written("retinanet.py", RETINANET), data=fields, steps=2)
    keypoints = train(written("simcc.py", SIMCC), data=fields, steps=2)
    assert score("simcc.py", keypoints)["pixel_error"] > 0
    image = fields / "fusarium_00000.jpg"
    result = germination(
        [image], "out", detector, keypoints=keypoints, score=0.001, tables_only=True
    )
    assert len(result.spores) > 100  # the stock limit
    assert result.spores.tail1_x.notna().any()


def test_mask_rcnn_learns_boxes_and_a_model_of_masks_alone_is_refused(fields):
    from mmdet.apis import inference_detector, init_detector

    best = train(written("mask.py", MASK_RCNN), data=fields, steps=1, validate=False)
    model = init_detector(best.with_name("mask.py"), str(best), device="cpu")
    boxes = inference_detector(model, str(fields / "fusarium_00000.jpg")).pred_instances.bboxes
    assert 128 < boxes.max() <= 256
    with pytest.raises(UserError, match="learns from masks"):
        train(written("solo.py", '_base_ = "mmdet::solo/solo_r50_fpn_1x_coco.py"'), data=fields)


def test_a_config_with_stock_loops_trains_resumes_and_tests(fields):
    convert_dataset(fields, to="coco", out=Path("coco"))
    (labels,) = Path("coco").rglob("*.json")
    dataset = dict(
        data_root=None,
        ann_file=str(labels),
        data_prefix=dict(img="coco"),
        metainfo=dict(classes=("Ag", "Ng")),
    )
    options = {"val_evaluator.ann_file": str(labels), "test_evaluator.ann_file": str(labels)}
    for phase in ("train", "val", "test"):
        options[f"{phase}_dataloader"] = dict(
            dataset=dataset, num_workers=0, persistent_workers=False
        )
    folder = train(written("retinanet.py", RETINANET), cfg_options=options)

    content = torch.load(folder / "epoch_1.pth", weights_only=True)
    content["meta"]["config"] = "import os\nos.mkdir('ran')"
    torch.save(content, folder / "epoch_1.pth")
    train(
        "retinanet.py",
        resume=True,
        validate=False,
        cfg_options=options | {"train_cfg.max_epochs": 2},
    )
    assert not Path("ran").exists()
    metrics = score("retinanet.py", folder / "epoch_2.pth", cfg_options=options, out="a.pkl")
    assert "pred_instances" in pickle.loads(Path("a.pkl").read_bytes())[0]
    assert metrics["coco/bbox_mAP"] == pytest.approx(0, abs=0.1)
