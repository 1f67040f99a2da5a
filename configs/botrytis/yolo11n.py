_base_ = "../botrytis_yolo11l.py"

model = dict(
    backbone=dict(variant="yolo11n"),
    neck=dict(variant="yolo11n"),
    bbox_head=dict(variant="yolo11n"),
)
