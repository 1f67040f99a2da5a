# A baseline of the rice paper: MMDetection's Faster R-CNN with ResNet-50 and a feature pyramid.
_base_ = [
    "mmdet::_base_/models/faster-rcnn_r50_fpn.py",
    "../_base_/datasets/stock_stems.py",
    "../_base_/schedules/rice_baselines_100e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    backbone=dict(init_cfg=dict(checkpoint="timm://resnet50.a1_in1k")),
    roi_head=dict(bbox_head=dict(num_classes=4)),
)

# The second stage costs as much on a tiny image as on a large one.
smoke = dict(
    model=dict(
        roi_head=dict(bbox_head=dict(fc_out_channels=64)),
        train_cfg=dict(rcnn=dict(sampler=dict(num=32))),
    )
)
