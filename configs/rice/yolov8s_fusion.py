# YOLOv8s with multi-scale feature fusion: a level at stride 4.
_base_ = "yolov8s.py"

model = dict(neck=dict(strides=(4, 8, 16, 32)), bbox_head=dict(strides=(4, 8, 16, 32)))
