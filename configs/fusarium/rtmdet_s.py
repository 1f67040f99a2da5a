# A baseline of the Fusarium paper: MMDetection's RTMDet-s, from scratch on the paper's schedule.
_base_ = [
    "../_base_/datasets/stock_detection.py",
    "../_base_/schedules/fusarium_detection_300e.py",
    "../_base_/default_runtime.py",
]

train_dataloader = dict(batch_size=8)

layers = dict(norm_cfg=dict(type="BN"), act_cfg=dict(type="SiLU", inplace=True))
model = dict(
    type="RTMDet",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[103.53, 116.28, 123.675],
        std=[57.375, 57.12, 58.395],
        pad_size_divisor=32,
    ),
    backbone=dict(type="CSPNeXt", deepen_factor=0.33, widen_factor=0.5, **layers),
    neck=dict(
        type="CSPNeXtPAFPN",
        in_channels=[128, 256, 512],
        out_channels=128,
        num_csp_blocks=1,
        **layers,
    ),
    bbox_head=dict(
        type="RTMDetSepBNHead",
        num_classes=2,
        in_channels=128,
        feat_channels=128,
        stacked_convs=2,
        with_objectness=False,
        # As in the larger sizes. Without it, boxes can start inside out, and from scratch on few
        # images they stay so: the loss weights each box by its IoU.
        exp_on_reg=True,
        anchor_generator=dict(type="MlvlPointGenerator", offset=0, strides=[8, 16, 32]),
        bbox_coder=dict(type="DistancePointBBoxCoder"),
        loss_cls=dict(type="QualityFocalLoss", use_sigmoid=True),
        loss_bbox=dict(type="GIoULoss", loss_weight=2.0),
        **layers,
    ),
    train_cfg=dict(
        assigner=dict(type="DynamicSoftLabelAssigner", topk=13), allowed_border=-1, pos_weight=-1
    ),
    test_cfg=dict(score_thr=0.001, nms=dict(type="nms", iou_threshold=0.65), max_per_img=300),
)
