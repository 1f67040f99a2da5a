# The Botrytis paper's RetinaNet, from MMDetection. The paper starts from COCO weights: pass
# MMDetection's retinanet_r50_fpn checkpoint as --load-from. † marks values the paper does not give.
_base_ = [
    "mmdet::_base_/models/retinanet_r50_fpn.py",
    "../_base_/datasets/stock_detection.py",
    "../_base_/default_runtime.py",
]

paper_pretraining = "COCO"
data = dict(simulated=dict(kind="botrytis", images=500))
model = dict(
    backbone=dict(init_cfg=dict(checkpoint="timm://resnet50.a1_in1k")),
    bbox_head=dict(num_classes=2),
)

train_dataloader = dict(
    dataset=dict(
        pipeline=[
            *_base_.train_dataloader.dataset.pipeline[:3],
            # Added to 8-bit HSV, to about the reach of the YOLO configs' gains.
            dict(type="YOLOXHSVRandomAug", hue_delta=2, saturation_delta=40, value_delta=60),
            dict(type="PackDetInputs"),
        ]
    )
)

train_cfg = dict(type="mmspore.BudgetTrainLoop", max_epochs=50)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4))  # †
param_scheduler = [dict(type="MultiStepLR", milestones=[33, 45], gamma=0.1, end=50)]  # †
