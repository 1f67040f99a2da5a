# YOLOv8 and YOLO11. `variant` is yolov8 or yolo11 followed by n, s, m, l or x, the same in all
# three parts. The augmentation is the family's default recipe.
model = dict(
    type="mmspore.DenseDetector",
    data_preprocessor=dict(
        type="mmspore.BatchPreprocessor",
        batch_augments=[
            dict(type="mmspore.BatchAffine", scale=(0.5, 1.5), shift=0.1, mosaic_until=0.9),
            dict(type="mmspore.BatchHSV", gains=(0.015, 0.7, 0.4)),
            dict(type="mmspore.BatchFlip", horizontal=0.5),
        ],
    ),
    backbone=dict(type="mmspore.YOLOBackbone", variant="yolov8s"),
    neck=dict(type="mmspore.YOLONeck", variant="yolov8s"),
    bbox_head=dict(
        type="mmspore.YOLOHead",
        variant="yolov8s",
        num_classes=2,
        assigner=dict(type="mmspore.TaskAlignedAssigner", topk=10, alpha=0.5, beta=6.0),
        loss_bbox=dict(type="mmspore.CIoULoss", loss_weight=7.5),
        cls_weight=0.5,
        dfl_weight=1.5,
    ),
)

# Dense convolutions train far quicker in bfloat16, on a CPU that has it.
cpu_amp = True
