# YOLOv8s with Powerful-IoU in place of CIoU.
_base_ = "yolov8s.py"

model = dict(bbox_head=dict(loss_bbox=dict(type="mmspore.PIoULoss")))
