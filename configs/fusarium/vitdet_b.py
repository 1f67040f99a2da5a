# A baseline of the Fusarium paper: ViTDet with ViT-B and MMDetection's Faster R-CNN heads, on its
# own optimiser and the paper's schedule.
_base_ = [
    "mmdet::_base_/models/faster-rcnn_r50_fpn.py",
    "../_base_/datasets/stock_detection.py",
    "../_base_/schedules/fusarium_detection_300e.py",
    "../_base_/default_runtime.py",
]

# ViTDet itself starts from timm://vit_base_patch16_224.mae, with ImageNet's mean and std.
paper_pretraining = "MAE"
weights = "timm://vit_base_patch16_224.augreg2_in21k_ft_in1k"

model = dict(
    data_preprocessor=dict(mean=[127.5] * 3, std=[127.5] * 3),
    backbone=dict(
        _delete_=True,
        type="mmspore.WindowedViT",
        init_cfg=dict(type="Pretrained", checkpoint=weights),
    ),
    neck=dict(_delete_=True, type="mmspore.SimplePyramid", in_channels=768, out_channels=256),
    rpn_head=dict(num_convs=2),
    roi_head=dict(
        bbox_head=dict(
            type="Shared4Conv1FCBBoxHead", norm_cfg=dict(type="mmspore.LayerNorm2d"), num_classes=2
        )
    ),
)

# Layer decay: each block learns at 0.7 times the rate of the next. The longest key applies.
rates = {
    "backbone.patch_embed": dict(lr_mult=0.7**13),
    "backbone.pos_embed": dict(lr_mult=0.7**13, decay_mult=0),
    **{
        f"backbone.blocks.{block}.{part}": dict(lr_mult=0.7 ** (12 - block), decay_mult=decay)
        for block in range(12)
        for part, decay in [("", 1), ("norm", 0)]
    },
}
# Sixteen batches of 2 make the paper's 32. There is no BatchNorm, so only memory is affected.
train_dataloader = dict(batch_size=2)
optim_wrapper = dict(
    optimizer=dict(lr=1e-4, weight_decay=0.1),
    paramwise_cfg=dict(custom_keys=rates),
    accumulative_counts=16,
)

# The second stage costs as much on a tiny image as on a large one.
smoke = dict(
    model=dict(
        backbone=dict(width=64),
        neck=dict(in_channels=64, out_channels=16),
        rpn_head=dict(in_channels=16, feat_channels=16),
        roi_head=dict(
            bbox_roi_extractor=dict(out_channels=16),
            bbox_head=dict(in_channels=16, conv_out_channels=16, fc_out_channels=64),
        ),
        train_cfg=dict(rcnn=dict(sampler=dict(num=32))),
    )
)
