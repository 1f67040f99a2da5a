# YOLOv8s with dynamic snake convolution in the backbone's bottlenecks.
_base_ = "yolov8s.py"

model = dict(backbone=dict(unit=dict(type="mmspore.SnakeBottleneck", taps=3)))
