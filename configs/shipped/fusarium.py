_base_ = "../compact_detector.py"

# Crowded fields put more spores, and more crossing tubes, into each step.
fields = dict(images=1500, size=(704, 576), diameter=(34, 70), spores=(25, 65), rate=(0, 95))
data = dict(name="Fusarium", simulated=dict(fields, wild=True, seed=2))
# Macroconidia are slender, and a germ tube is a sixteenth of their length across.
measuring = dict(body_size=40)

# The simulator supplies noise and blur. More would hide the faintest tubes.
model = dict(
    backbone=dict(backbone=dict(frozen=())),
    data_preprocessor=dict(
        batch_augments=[
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5),
            dict(type="mmspore.BatchLighting", contrast=0.3, saturation=0.5, cast=0.08),
        ]
    ),
)
train_cfg = dict(steps=4000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
train_dataloader = dict(
    dataset=dict(
        pipeline=[dict(type="mmspore.CachedCrop", size=192, scale=(0.8, 1.3), off_scale=0.04)]
    )
)
