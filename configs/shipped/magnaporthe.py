# Needs --data: the Magnaporthe set that the model card credits.
_base_ = "../compact_detector.py"

data = dict(name="Magnaporthe oryzae", simulated=None, hold_out=True)
# Fields hold hundreds of small conidia, far apart.
measuring = dict(body_size=26, nms_iou=0.4)
model = dict(backbone=dict(backbone=dict(narrow_to=None)), bbox_head=dict(box_weight=5))
train_cfg = dict(steps=2400, val_interval=2500)
train_dataloader = dict(
    batch_size=24,
    dataset=dict(
        pipeline=[
            dict(
                type="mmspore.CachedCrop", size=128, scale=(0.8, 1.25), stretch=1.15, off_scale=0.04
            )
        ]
    ),
)
auto_scale_lr = dict(base_batch_size=24)
