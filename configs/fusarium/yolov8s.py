# A baseline of the Fusarium paper, which gives no settings: YOLO's default recipe.
_base_ = [
    "../_base_/models/yolo.py",
    "../_base_/datasets/detection.py",
    "../_base_/schedules/yolo_100e.py",
    "../_base_/default_runtime.py",
]

measuring = dict(nms_iou=0.7)
