_base_ = "../compact_detector.py"

# Crowded fields put more spores, and more crossing tubes, into each step.
data = dict(name="Fusarium", simulated=dict(images=800, spores=(40, 100), seed=1))
# Macroconidia are slender, and a germ tube is a sixteenth of their length across.
measuring = dict(body_size=40)

# The simulator supplies noise and blur. More would hide the faintest tubes.
model = dict(
    data_preprocessor=dict(
        batch_augments=[
            dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5),
            dict(type="mmspore.BatchLighting", contrast=0.3, saturation=0.5, cast=0.08),
        ]
    )
)
train_cfg = dict(val_interval=1250)
train_dataloader = dict(
    dataset=dict(pipeline=[dict(type="mmspore.CachedCrop", size=192, scale=(0.8, 1.25))])
)
