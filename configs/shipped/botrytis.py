_base_ = "../compact_detector.py"

data = dict(name="Botrytis", simulated=dict(kind="botrytis", images=300, spores=(24, 44)))
# Conidia are round and their boxes hold the tubes, so a small body leaves room for a whole tube.
measuring = dict(body_size=20)
train_cfg = dict(max_iters=2000, val_interval=1000)
train_dataloader = dict(
    dataset=dict(pipeline=[dict(type="mmspore.CachedCrop", size=176, scale=(0.75, 1.3))])
)
