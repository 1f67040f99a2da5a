# Rice-SVBDete without fusion.
_base_ = "yolov8s_snake.py"

model = dict(bbox_head=dict(loss_bbox=dict(type="mmspore.PIoULoss")))
