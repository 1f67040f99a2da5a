_base_ = "../compact_keypoints.py"

data = dict(name="Fusarium", simulated=dict(images=1200, spores=(25, 55)))
train_cfg = dict(val_interval=2500, steps=3200)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(
                type="mmspore.SporeCrop",
                degrees=180,
                flip=0.5,
                scale=(0.85, 1.25),
                shift=0.05,
                cache_megabytes=2500,
            ),
            dict(type="mmspore.PackKeypoints"),
        ]
    ),
)
