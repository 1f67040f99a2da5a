# Our detector for laptops: it trains in minutes on a CPU, on crops at the size of the spores.
_base_ = [
    "_base_/default_runtime.py",
    "_base_/datasets/detection.py",
    "_base_/schedules/compact.py",
]

# `body_size` is a body's length at the input. None takes that of `load_from`, or else 32 px.
measuring = dict(mode="tiled", body_size=None, input_size=(1280, 1280), size_divisor=16)

model = dict(
    type="mmspore.DenseDetector",
    data_preprocessor=dict(
        type="mmspore.BatchPreprocessor",
        mean=(123.675, 116.28, 103.53),
        std=(58.395, 57.12, 57.375),
        batch_augments=[
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5),
            dict(
                type="mmspore.BatchLighting",
                brightness=0.2,
                contrast=0.3,
                saturation=0.5,
                cast=0.08,
                blur=0.2,
                noise=0.02,
            ),
        ],
    ),
    backbone=dict(
        type="mmspore.FlatField",
        backbone=dict(
            type="mmspore.TimmBackbone",
            model_name="mobilenetv4_conv_small.e2400_r224_in1k",
            pretrained=True,
            out_indices=(2, 3),
            stages=3,
            # Its edge filters serve as they are, and their backward pass is a seventh of a step.
            frozen=("conv_stem", "bn1"),
            # Spores need far fewer channels than ImageNet does. These take half the time.
            narrow_to={
                "body.conv_stem": 16,
                "body.blocks.0.0.conv": 24,
                "body.blocks.0.1.conv": 16,
                "body.blocks.1.0.conv": 64,
                "body.blocks.2.0.pw_exp.conv": 96,
                "body.blocks.2.1.pw_exp.conv": 48,
                "body.blocks.2.2.pw_exp.conv": 48,
                "body.blocks.2.3.pw_exp.conv": 64,
                "body.blocks.2.4.pw_exp.conv": 64,
                "body.blocks.2.5.pw_exp.conv": 96,
            },
        ),
    ),
    neck=dict(
        type="mmspore.TopDownNeck", in_channels=(64, 96), channels=(64,), convs=(2,), separable=True
    ),
    bbox_head=dict(type="mmspore.CentreHead", num_classes=2, in_channels=64, box_weight=3),
)

train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        pipeline=[
            dict(
                type="mmspore.CachedCrop", size=160, scale=(0.8, 1.25), stretch=1.15, off_scale=0.04
            )
        ]
    ),
)
