# A baseline of the rice paper: MMDetection's RetinaNet with ResNet-50.
_base_ = [
    "mmdet::_base_/models/retinanet_r50_fpn.py",
    "../_base_/datasets/stock_stems.py",
    "../_base_/schedules/rice_baselines_100e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    backbone=dict(init_cfg=dict(checkpoint="timm://resnet50.a1_in1k")),
    bbox_head=dict(num_classes=4),
)
