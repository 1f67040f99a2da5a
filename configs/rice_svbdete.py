# Rice-SVBDete: YOLOv8s with three changes, any of which can be left out.
_base_ = "rice/yolov8s.py"

model = dict(
    # Dynamic snake convolution in the backbone's bottlenecks.
    backbone=dict(unit=dict(type="mmspore.SnakeBottleneck", taps=3)),
    # Multi-scale feature fusion: a level at stride 4, in the neck and the head.
    neck=dict(strides=(4, 8, 16, 32)),
    bbox_head=dict(
        strides=(4, 8, 16, 32),
        # Powerful-IoU in place of CIoU: version 2, with λ = 1.3, unless `version=1` is added.
        loss_bbox=dict(type="mmspore.PIoULoss"),
    ),
)
