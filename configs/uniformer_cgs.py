# The Fusarium paper's keypoint model: UniFormer-S with CBAM, GFHL and SimCC. The configs
# fusarium/uniformer*.py take them out:
#   CBAM   model.neck=None
#   GFHL   model.head.loss=None                 (KL for SimCC, squared error for heatmaps)
#   SimCC  model.head.type=mmspore.HeatmapHead
_base_ = [
    "_base_/models/top_down.py",
    "_base_/datasets/keypoints.py",
    "_base_/schedules/fusarium_keypoints_210e.py",
    "_base_/default_runtime.py",
]

model = dict(
    backbone=dict(type="mmspore.UniFormer", depths=(3, 4, 8, 3), drop_path=0.2),
    neck=dict(type="mmspore.CBAM", in_channels=512, reduction=16, kernel_size=7),
    head=dict(
        type="mmspore.SimCCHead",
        in_channels=512,
        input_size=_base_.measuring.input_size,
        # GFHL starts near 1e-4. The weight lifts its gradients clear of Adam's epsilon.
        loss=dict(type="mmspore.GFHLoss", gamma=2, loss_weight=1e4),
    ),
)

train_dataloader = dict(
    batch_size=32, dataset=dict(pipeline=[_base_.crop, dict(type="mmspore.PackKeypoints")])
)
