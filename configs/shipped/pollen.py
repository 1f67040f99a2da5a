# Needs --data: the maize pollen set that the model card credits.
_base_ = "../compact_detector.py"

data = dict(name="maize pollen", simulated=None, hold_out=True)
train_cfg = dict(steps=12000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3))

# All the images come from one microscope, and another's lamp or white balance may be far off.
lighting = dict(brightness=0.4, contrast=0.3, saturation=0.5, cast=0.3, blur=0.2, noise=0.02)
model = dict(
    backbone=dict(backbone=dict(frozen=())),
    data_preprocessor=dict(
        batch_augments=[
            dict(type="mmspore.BatchTwins"),
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5),
            dict(type="mmspore.BatchLighting", **lighting),
        ]
    ),
)

# The set's images were squeezed from 4:3 to a square, and users bring them unsqueezed.
train_dataloader = dict(
    batch_size=12,
    dataset=dict(
        pipeline=[
            dict(
                type="mmspore.CachedCrop",
                size=144,
                scale=(0.8, 1.25),
                stretch=1.35,
                near_objects=0.92,
                turned=0.5,
                off_scale=0.03,
            )
        ]
    ),
)
auto_scale_lr = dict(base_batch_size=12)
