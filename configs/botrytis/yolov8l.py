_base_ = "../botrytis_yolo11l.py"

model = dict(
    backbone=dict(variant="yolov8l"),
    neck=dict(variant="yolov8l"),
    bbox_head=dict(variant="yolov8l"),
)
