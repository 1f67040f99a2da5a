"""What MMDetection's and MMPose's inference functions look for in a run's config."""

from mmengine import Config

from mmspore.datasets.detection import ModelView
from mmspore.inference.spec import ModelSpec


def add_inference_settings(cfg: Config, spec: ModelSpec) -> None:
    """Give a config that `apply_data` has fitted a test pipeline, and its library's visualizer."""
    if spec.task == "germlings":  # It needs examples, which those functions cannot pass.
        return
    if spec.task == "keypoints":
        library, crop = "Pose", dict(type="mmspore.BoxCrop", spec=spec.to_dict())
        pipeline = [dict(type="LoadImage"), crop, dict(type="PackPoseInputs")]
    else:
        view = dict(type="Resize", scale=spec.input_size[::-1], keep_ratio=True)
        pack: dict = dict(type="PackDetInputs")
        if cfg.model.get("data_preprocessor", {}).get("type") == "mmspore.BatchPreprocessor":
            view = dict(type="mmspore.ModelView", spec=spec.to_dict())
            pack["meta_keys"] = ModelView.META_KEYS
        library, pipeline = "Det", [dict(type="LoadImageFromFile"), view, pack]
    cfg.test_dataloader.dataset.pipeline = pipeline
    if cfg.get("visualizer", {}).get("type") == "Visualizer":
        cfg.visualizer.update(type=f"{library}LocalVisualizer")
