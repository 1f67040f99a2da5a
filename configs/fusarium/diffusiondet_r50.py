# A baseline of the Fusarium paper: DiffusionDet with ResNet-50, on its own optimiser and the
# paper's schedule.
_base_ = [
    "../_base_/datasets/stock_detection.py",
    "../_base_/schedules/fusarium_detection_300e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    type="SingleStageDetector",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        type="ResNet",
        depth=50,
        frozen_stages=1,
        norm_cfg=dict(type="BN", requires_grad=False),
        init_cfg=dict(type="Pretrained", checkpoint="timm://resnet50.a1_in1k"),
    ),
    neck=dict(type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=4),
    bbox_head=dict(
        type="mmspore.DiffusionHead",
        num_classes=2,
        in_channels=256,
        boxes=500,
        stages=6,
        loss=dict(type="mmspore.DynamicKLoss", cls_weight=2, l1_weight=5, giou_weight=2),
    ),
    test_cfg=dict(score_thr=0.001, nms=dict(type="nms", iou_threshold=0.5)),
)

# Sixteen batches of 2 make the paper's 32. BatchNorm is frozen, so only memory is affected.
train_dataloader = dict(batch_size=2)
optim_wrapper = dict(
    optimizer=dict(lr=2.5e-5, weight_decay=1e-4), clip_grad=dict(max_norm=1), accumulative_counts=16
)

# The head costs as much on a tiny image as on a large one.
smoke = dict(
    model=dict(
        neck=dict(out_channels=32),
        bbox_head=dict(in_channels=32, dynamic_channels=8, ffn_channels=64, heads=2, boxes=32),
    )
)
