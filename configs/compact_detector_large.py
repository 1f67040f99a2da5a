# The compact detector for labs with a GPU: a deeper backbone that sees whole tubes, larger bodies,
# wider crops and a longer schedule.
_base_ = "compact_detector.py"

measuring = dict(body_size=48, size_divisor=32)

model = dict(
    backbone=dict(
        backbone=dict(
            model_name="mobilenetv4_conv_medium.e500_r256_in1k",
            out_indices=(2, 3, 4),
            stages=None,
            frozen=(),
            narrow_to=None,
        )
    ),
    neck=dict(in_channels=(80, 160, 960), channels=(96, 128), convs=(2, 1)),
    bbox_head=dict(in_channels=96),
)

train_cfg = dict(max_iters=20000, val_interval=2500)
train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        pipeline=[
            dict(
                type="mmspore.CachedCrop", size=320, scale=(0.75, 1.3), stretch=1.2, off_scale=0.04
            )
        ]
    ),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
