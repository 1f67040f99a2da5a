_base_ = "../compact_detector.py"

data = dict(name="Fusarium", simulated=dict(images=1200, spores=(25, 55)))
# Macroconidia are slender, and a germ tube is a sixteenth of their length across.
measuring = dict(body_size=40, nms_iou=0.6)
train_cfg = dict(max_iters=5000, val_interval=1250)
train_dataloader = dict(
    dataset=dict(pipeline=[dict(type="mmspore.CachedCrop", size=192, scale=(0.75, 1.3))])
)
