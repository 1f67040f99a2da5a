# A YOLOv8 of half the width of size n. The compact detector gives a place one box, and a stem
# shares its centre with its cavity.
_base_ = [
    "../_base_/default_runtime.py",
    "../_base_/datasets/detection.py",
    "../_base_/models/yolo.py",
    "../_base_/schedules/compact.py",
]

data = dict(name="rice stems", simulated=dict(kind="stems", images=300))
measuring = dict(input_size=(416, 512), nested=True)

narrow = dict(_delete_=True, version=8, depth=0.33, width=0.125, cap=1024)
model = dict(
    data_preprocessor=dict(
        batch_augments=[
            dict(type="mmspore.BatchAffine", scale=(0.85, 1.15), shift=0.06),
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5),
            dict(type="mmspore.BatchLighting", brightness=0.15, saturation=0.5, cast=0.08),
        ]
    ),
    backbone=dict(variant=narrow),
    neck=dict(variant=narrow),
    bbox_head=dict(variant=narrow, num_classes=4),
)
train_dataloader = dict(batch_size=2)
train_cfg = dict(max_iters=2000, val_interval=1000)
optim_wrapper = dict(clip_grad=None)
auto_scale_lr = dict(base_batch_size=2)
