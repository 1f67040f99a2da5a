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
}


@pytest.mark.parametrize(
    ("config", "options", "steps"),
    [("efficientdet_d0.py", EFFICIENTDET, 120), ("uniformer_cgs.py", UNIFORMER, 200)],
    ids=["efficientdet", "uniformer"],
)
def test_overfits(config, options, steps, small_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = dict(data=small_fields, cfg_options=PLAIN | options)
    checkpoint = train(config, steps=steps, validate=False, **shared)
    metrics = score(config, checkpoint, split="train", **shared)
    print(metrics)
    assert metrics["AP50"] >= 0.9
