# Rice-SVBDete without snake convolution.
_base_ = "yolov8s_fusion.py"

model = dict(bbox_head=dict(loss_bbox=dict(type="mmspore.PIoULoss")))
