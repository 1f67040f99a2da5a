# The Fusarium paper's detector, EfficientDet-D0.
_base_ = [
    "_base_/datasets/detection.py",
    "_base_/schedules/fusarium_detection_300e.py",
    "_base_/default_runtime.py",
]

measuring = dict(size_divisor=128)
train_dataloader = dict(batch_size=8)

model = dict(
    type="mmspore.DenseDetector",
    data_preprocessor=dict(
        type="mmspore.BatchPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        # The paper names these augmentations, and gives no ranges.
        batch_augments=[
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5),
            dict(type="mmspore.BatchAffine", scale=(0.8, 1.25), degrees=10),
            dict(type="mmspore.BatchLighting", brightness=0.25, noise=0.03),
        ],
    ),
    backbone=dict(
        type="mmspore.TimmBackbone",
        model_name="efficientnet_b0.ra_in1k",
        pretrained=True,
        out_indices=(2, 3, 4),
        drop_path_rate=0.2,
        bn_eps=1e-3,
        bn_momentum=0.01,
    ),
    neck=dict(type="mmspore.BiFPN", in_channels=(40, 112, 320), out_channels=64, layers=3),
    bbox_head=dict(
        type="mmspore.EfficientDetHead",
        num_classes=2,
        in_channels=64,
        anchor_scale=4,
        cls_weight=1,
        bbox_weight=50,
    ),
)
