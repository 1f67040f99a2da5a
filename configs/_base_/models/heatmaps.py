# MMPose's heatmap head, made swap-invariant, on the Fusarium paper's crops and schedule.
_base_ = [
    "top_down.py",
    "../datasets/keypoints.py",
    "../schedules/fusarium_keypoints_210e.py",
    "../default_runtime.py",
]

# MMPose gives width first. `unbiased` places points between cells, as our own heads do.
codec = dict(
    type="MSRAHeatmap", input_size=(192, 256), heatmap_size=(48, 64), sigma=2, unbiased=True
)

model = dict(
    head=dict(
        type="HeatmapHead",
        out_channels=4,
        loss=dict(
            type="mmspore.SwapInvariantLoss",
            loss=dict(type="KeypointMSELoss", use_target_weight=True),
        ),
        decoder=codec,
    ),
    # The head's own accuracy would take the ends as labelled.
    train_cfg=dict(compute_acc=False),
)

train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        pipeline=[
            _base_.crop,
            dict(type="GenerateTarget", encoder=codec),
            dict(type="PackPoseInputs"),
        ]
    ),
)
