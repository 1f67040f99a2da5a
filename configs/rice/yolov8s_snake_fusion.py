# Rice-SVBDete without PIoU.
_base_ = "yolov8s_fusion.py"

model = dict(backbone=dict(unit=dict(type="mmspore.SnakeBottleneck", taps=3)))
