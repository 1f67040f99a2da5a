_base_ = "../compact_detector.py"

fields = dict(images=400, size=(1024, 768), diameter=(28, 56), spores=(30, 60), rate=(0, 100))
data = dict(name="Botrytis", simulated=dict(fields, kind="botrytis", wild=True, seed=2))
# Conidia are round and their boxes hold the tubes, so a small body leaves room for a whole tube.
measuring = dict(body_size=20)
model = dict(backbone=dict(backbone=dict(narrow_to=None)))
train_cfg = dict(steps=900, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3))
train_dataloader = dict(
    dataset=dict(
        pipeline=[dict(type="mmspore.CachedCrop", size=176, scale=(0.75, 1.3), off_scale=0.08)]
    )
)
