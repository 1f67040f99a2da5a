"""Turning a stock MMDetection or MMPose config into one that trains on the user's labels."""

import logging

from mmengine import Config

from mmspore.errors import UserError
from mmspore.io.config_files import CONFIGS
from mmspore.records import KEYPOINT_NAMES

from .tree import nested_dicts

log = logging.getLogger(__name__)


def task_of(cfg: Config) -> str:
    if task := cfg.get("measuring", {}).get("task"):
        return str(task)
    return "keypoints" if cfg.get("default_scope") == "mmpose" else "detection"


def adopt_stock_config(cfg: Config) -> None:
    """Keep the model, optimiser, schedule and augmentation; take our data, loops and hooks."""
    task = task_of(cfg)
    ours = Config.fromfile(CONFIGS / "_base_" / "datasets" / f"{task}.py")
    runtime = Config.fromfile(CONFIGS / "_base_" / "default_runtime.py")
    pipelines = [
        part["pipeline"] for part in nested_dicts(cfg.train_dataloader) if "pipeline" in part
    ]
    if len(pipelines) != 1:
        raise UserError(f"{cfg.filename}: --data needs a training set with a single pipeline")
    loader = ours.train_dataloader
    loader.update(
        batch_size=cfg.train_dataloader.batch_size, collate_fn=dict(type="pseudo_collate")
    )
    adopt = _adopt_detector if task == "detection" else _adopt_keypoint_model
    loader.dataset.pipeline, cfg.measuring = adopt(cfg, pipelines[0])
    for key in ("train_dataloader", "val_dataloader", "val_cfg", "val_evaluator"):
        cfg[key] = ours[key]
    for key in ("default_hooks", "log_processor", "visualizer"):
        cfg[key] = runtime[key]
    lengths = ("max_epochs", "max_iters", "val_interval")
    kept = {key: value for key, value in cfg.train_cfg.items() if key in lengths}
    cfg.train_cfg = dict(kept, type="mmspore.BudgetTrainLoop")


def _adopt_detector(cfg: Config, pipeline: list[dict]) -> tuple[list[dict], dict]:
    for step in nested_dicts([pipeline, cfg.get("custom_hooks")]):
        if str(step.get("type")).endswith("LoadImageFromFile"):
            step.clear()
            step["type"] = "mmspore.LoadField"
    _keep_boxes_only(cfg, pipeline)
    resizes = [part for part in nested_dicts(cfg.get("val_dataloader")) if "scale" in part]
    width, height = resizes[0]["scale"] if resizes else (640, 640)
    return pipeline, dict(mode="whole", input_size=(height, width))


def _keep_boxes_only(cfg: Config, pipeline: list[dict]) -> None:
    """Our labels and scores are boxes, which a two-stage model learns without its mask branch."""
    loaders = [s for s in nested_dicts(pipeline) if s.get("with_mask") or s.get("with_seg")]
    if not loaders:
        return
    head = cfg.model.get("roi_head", {})
    if (
        head.get("type") not in ("StandardRoIHead", "CascadeRoIHead")
        or "semantic_head" in cfg.model
    ):
        raise UserError(f"{cfg.filename}: this model learns from masks, and --data gives it boxes")
    log.info("The mask branch is left out, since --data gives boxes.")
    head.update(mask_head=None, mask_roi_extractor=None)
    for step in loaders:
        step.update(with_mask=False, with_seg=False)


def _adopt_keypoint_model(cfg: Config, pipeline: list[dict]) -> tuple[list[dict], dict]:
    kinds = [step["type"].rpartition(".")[2] for step in pipeline]
    if "TopdownAffine" not in kinds:
        raise UserError(f"{cfg.filename}: --data needs a top-down keypoint model")
    width, height = pipeline[kinds.index("TopdownAffine")]["input_size"]
    head = cfg.model.head
    head["num_joints" if "num_joints" in head else "out_channels"] = len(KEYPOINT_NAMES)
    head.loss = dict(type="mmspore.SwapInvariantLoss", loss=head.loss)
    cfg.model.test_cfg = dict(flip_test=False)
    # Their pipeline switches and half-body crops assume people.
    hooks = cfg.get("custom_hooks") or []
    cfg.custom_hooks = [hook for hook in hooks if "switch_pipeline" not in hook]
    crop = dict(type="mmspore.SporeCrop", degrees=180, flip=0.5, scale=(0.8, 1.25), shift=0.1)
    return [crop, *pipeline[kinds.index("GenerateTarget") :]], dict(input_size=(height, width))
