# The Botrytis paper's YOLO11l. The paper starts from COCO weights, which cannot be shipped:
# pass your own yolo11l.pt as --load-from. † marks values that the paper does not give.
_base_ = [
    "_base_/models/yolo.py",
    "_base_/datasets/detection.py",
    "_base_/schedules/yolo_100e.py",
    "_base_/default_runtime.py",
]

paper_pretraining = "COCO"
data = dict(simulated=dict(kind="botrytis", images=500))
measuring = dict(nms_iou=0.7)

model = dict(
    data_preprocessor=dict(batch_augments=[dict(type="mmspore.BatchHSV", gains=(0.015, 0.7, 0.4))]),
    backbone=dict(variant="yolo11l"),
    neck=dict(variant="yolo11l"),
    bbox_head=dict(variant="yolo11l"),
)

train_cfg = dict(max_epochs=50)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=1.667e-3, weight_decay=5e-4)  # †
)
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=3, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, end=50, convert_to_iter_based=True),
]
