import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner

from mmspore.apis.test import test as score
from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.engine.config.data_setup import (
    apply_data,
    describe_model,
    open_training_data,
    set_data,
)
from mmspore.engine.config.files import read_config
from mmspore.engine.config.smoke import smoke_options
from mmspore.engine.config.stock import task_of
from mmspore.engine.config.tree import MOST_PROPOSALS, nested_dicts
from mmspore.engine.deploy.runtimes import TorchRuntime
from mmspore.io.config_files import CONFIGS
from mmspore.models.heads.pair import PairHead
from mmspore.models.losses.swap_invariant import SwapInvariantLoss
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope

EVERY_CONFIG = sorted(
    name.as_posix()
    for name in (path.relative_to(CONFIGS) for path in CONFIGS.rglob("*.py"))
    if name.parts[0] not in ("_base_", "tables")
)


@pytest.fixture
def fields(small_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return small_fields(size=(128, 96))


@pytest.mark.parametrize("config", EVERY_CONFIG)
def test_every_config_takes_a_step_and_predicts(config, fields):
    cfg = read_config(config)
    cfg.merge_from_dict(smoke_options(cfg))
    set_data(cfg, fields)
    source = open_training_data(cfg)
    spec = describe_model(cfg, source, source.classes, "train")
    apply_data(cfg, source, spec, train="train")
    with task_scope(spec.task):
        model = MODELS.build(cfg.model)
        model.init_weights()
        wrapper, gradients = build_optim_wrapper(model, cfg.optim_wrapper), {}
        trainable = {name: value for name, value in model.named_parameters() if value.requires_grad}
        for name, value in trainable.items():
            value.register_hook(partial(gradients.__setitem__, name))
        batch = next(iter(Runner.build_dataloader(cfg.train_dataloader, seed=0)))
        assert 0 < model.train().train_step(batch, wrapper)["loss"] < np.inf
    assert gradients.keys() == trainable.keys()
    assert all(gradient.sum().isfinite() for gradient in gradients.values())

    height, width = 128, 256 if spec.size_divisor > 32 else 160
    shape = spec.input_size if spec.task == "keypoints" else (height, width)
    image = np.random.default_rng(0).integers(256, size=(1, *shape, 3), dtype=np.uint8)
    places, scores = TorchRuntime(model.eval(), spec)(image).values()
    assert np.isfinite(places).all() and np.isfinite(scores).all()
    if spec.task == "germlings":
        assert (places.shape[2:], scores.shape[2:]) == ((64, 80), (32, 40))
    elif spec.task == "keypoints":
        assert (places.shape, scores.shape) == ((1, 4, 2), (1, 4))
        head = model.head
        assert isinstance(head, PairHead) or isinstance(head.loss_module, SwapInvariantLoss)
        assert not model.test_cfg["flip_test"]
    else:
        assert (places.shape, scores.shape) == ((1, scores.shape[1], 4), (1, places.shape[1], 2))
        assert spec.nested == ("rice" in config)
        for part in nested_dicts(cfg.model.get("test_cfg")):
            assert (
                min(part.get(key, np.inf) for key in ("max_per_img", "nms_pre")) >= MOST_PROPOSALS
            )


@pytest.mark.parametrize("paper", ["fusarium", "botrytis", "rice"])
def test_readmes_list_each_config_with_its_parameters(paper, count_parameters):
    folder = CONFIGS / paper
    readme = (folder / "README.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"\]\((\S+\.py)\) \|.*\| ([\d,]+) \|", readme))
    assert listed.keys() > {path.name for path in folder.glob("*.py")}
    counted = {}
    for name in listed:
        cfg = read_config(folder / name)
        with task_scope(task_of(cfg)):
            counted[name] = f"{count_parameters(cfg.model):,}"
    assert counted == listed


@pytest.mark.parametrize("parts", ["", "c", "g", "s", "cg", "cs", "gs", "cgs"])
def test_each_keypoint_ablation_has_the_parts_in_its_name(parts, narrow_options):
    name = "uniformer_cgs" if parts == "cgs" else f"fusarium/uniformer_{parts}".rstrip("_")
    cfg = read_config(f"{name}.py")
    cfg.merge_from_dict(narrow_options(cfg))
    with task_scope("keypoints"):
        present = {type(module).__name__ for module in MODELS.build(cfg.model).modules()}
    named = dict(c="CBAM", g="GFHLoss", s="SimCCHead")
    assert [letter for letter, kind in named.items() if kind in present] == list(parts)


@pytest.mark.parametrize(
    "parts", ["", "snake", "fusion", "piou", "snake_fusion", "snake_piou", "fusion_piou", "all"]
)
def test_each_rice_ablation_has_the_parts_in_its_name(parts):
    name = "rice_svbdete" if parts == "all" else f"rice/yolov8s_{parts}".rstrip("_")
    model = read_config(f"{name}.py").model
    present = dict(
        snake="unit" in model.backbone,
        fusion=4 in model.neck.get("strides", ()),
        piou=model.bbox_head.loss_bbox.type == "mmspore.PIoULoss",
    )
    assert present == {part: parts == "all" or part in parts for part in present}


@pytest.mark.parametrize(
    ("config", "option"),
    [
        ("fusarium/diffusiondet_r50.py", "--model"),
        ("fusarium/vitdet_b.py", "--model"),
        ("fusarium/rtmpose_m.py", "--keypoints"),
        ("uniformer_cgs.py", "--keypoints"),
    ],
)
def test_a_row_runs_through_train_test_and_germination(config, option, fields, narrow_options):
    shared = dict(data=fields, cfg_options=narrow_options(read_config(config)))
    checkpoint = train(config, steps=1, validate=False, **shared)
    assert 0 <= score(config, checkpoint, **shared)["AP50"] <= 1
    command = ["germination", option, str(checkpoint), "--tables-only", "--out", "out"]
    if option == "--model":
        assert main([*command, str(next(fields.rglob("*.jpg"))), "--score", "0.01"]) == 0
        assert len(pd.read_csv("out/spores.csv"))
    else:
        assert main([*command, str(fields), "--model", "fusarium", "--diameter", "36"]) == 0
        located = pd.read_csv("out/spores.csv").query("`class` == 'Ag'").loc[:, "head1_x":"tail2_y"]
        assert len(located) and located.notna().all(axis=None)
