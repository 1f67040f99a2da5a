# An approximation of SOD-YOLOv8 (Khalili and Smyth, 2024): a stride-4 level and PIoU, with links
# from finer maps and EMA attention in the neck's bottlenecks.
_base_ = "yolov8s_fusion_piou.py"

model = dict(
    neck=dict(join=dict(type="mmspore.FinerLink"), unit=dict(type="mmspore.EMABottleneck"))
)
