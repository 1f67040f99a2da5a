# An approximation of Subtle-YOLOv8 (Zhao et al., 2024): a stride-4 level, snake convolution in one
# stage, EMA attention after each block of the neck, and Wise-IoU.
_base_ = "yolov8s_snake_fusion.py"

model = dict(
    backbone=dict(unit_strides=(8,)),
    neck=dict(attention=dict(type="mmspore.EMAttention")),
    bbox_head=dict(loss_bbox=dict(type="mmspore.WiseIoULoss")),
)
