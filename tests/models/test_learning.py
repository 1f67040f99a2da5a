"""The Fusarium paper's networks, at full width, can fit a few images.

These score the training images on purpose: they check wiring, and say nothing of accuracy.
"""

import pytest

from mmspore.apis.test import test as score
from mmspore.apis.train import train

pytestmark = pytest.mark.slow

PLAIN = {"model.data_preprocessor.batch_augments": [], "optim_wrapper.accumulative_counts": 1}
EFFICIENTDET = {
    "measuring.input_size": (128, 128),
    "optim_wrapper.optimizer.lr": 4e-3,
    # At the config's 0.01, the running statistics would still lag when so short a run ends.
    **{f"model.{part}.bn_momentum": 0.2 for part in ("backbone", "neck", "bbox_head")},
}
UNIFORMER = {
    "measuring.input_size": (64, 64),
    "model.head.input_size": (64, 64),
    "train_dataloader.batch_size": 8,
    "train_dataloader.dataset.pipeline": [
        dict(type="mmspore.SporeCrop"),
        dict(type="mmspore.PackKeypoints"),
    ],
    "param_scheduler.0.end": 20,
    "model.backbone.drop_path": 0,
    "optim_wrapper.optimizer.fused": True,
}


def overfit(config, fields, options, steps):
    shared = dict(data=fields, cfg_options=PLAIN | options)
    checkpoint = train(config, steps=steps, validate=False, **shared)
    return score(config, checkpoint, split="train", **shared)["AP50"]


def test_efficientdet_overfits(small_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert overfit("efficientdet_d0.py", small_fields(), EFFICIENTDET, steps=120) >= 0.9


def test_uniformer_cgs_overfits(small_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Round a body-only box the crop must widen to reach the tubes, leaving 64 px too coarse.
    fields = small_fields(boxes="tubes")
    assert overfit("uniformer_cgs.py", fields, UNIFORMER, steps=200) >= 0.9
