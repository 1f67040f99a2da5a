"""Boxes drawn round the body only, with Tails outside them."""

import numpy as np

from mmspore.apis.train import train
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.inference.views import clear_of_edges, margins_needed
from mmspore.io.labels import read_labels


def test_the_checkpoint_stores_a_margin_that_reaches_the_tails(stored):
    options = {"train_dataloader.batch_size": 2, "measuring.input_size": (32, 32)}
    best = train("compact_keypoints.py", data="fields", steps=1, cfg_options=options)
    spores = [field.objects for field in read_labels("fields").splits["train"]]
    spores = [each[clear_of_edges(each.boxes, 192, 160)] for each in spores]
    needed = np.concatenate([margins_needed(each.boxes, each.keypoints) for each in spores])
    assert read_checkpoint(best).spec.crop_margin >= np.nanmax(needed) > 1.25
