# Boxes for our own detectors: cached crops and padded targets, augmented in the preprocessor.
default_scope = "mmdet"

# Set `path` (or pass --data) to train on your own labels; the simulated set is used otherwise.
data = dict(path=None, simulated=dict(kind="fusarium", images=400, seed=0))

# How the model takes images, in training and measuring alike. Sizes are (height, width).
measuring = dict(mode="whole", input_size=(640, 640), nms_iou=0.5)

train_dataloader = dict(
    batch_size=16,
    sampler=dict(type="mmspore.SeekableSampler"),
    collate_fn=dict(type="mmspore.pad_targets"),
    dataset=dict(type="mmspore.DetectionDataset", pipeline=[dict(type="mmspore.CachedCrop")]),
)
val_dataloader = dict(dataset=dict(type="mmspore.DetectionDataset"))
val_cfg = dict(type="mmspore.MeasureLoop")
val_evaluator = dict(type="mmspore.DetectionMetric")
