# An approximation of ASF-YOLO (Kang et al., 2024): its neck, on YOLOv8s in place of YOLOv5l.
_base_ = "yolov8s.py"

model = dict(neck=dict(type="mmspore.ASFNeck"))
