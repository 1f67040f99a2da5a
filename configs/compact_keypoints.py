# Our keypoint model for laptops. It runs after any detector.
_base_ = [
    "_base_/default_runtime.py",
    "_base_/datasets/keypoints.py",
    "_base_/schedules/compact.py",
]

measuring = dict(input_size=(112, 112))

model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(
        type="PoseDataPreprocessor",
        mean=(0, 0, 0),
        std=(255, 255, 255),
        bgr_to_rgb=True,
        batch_augments=[
            dict(type="mmspore.BatchLighting", brightness=0.2, saturation=0.5, blur=0.2, noise=0.01)
        ],
    ),
    backbone=dict(
        type="mmspore.CropNet",
        channels=(16, 24, 48, 64),
        blocks=(0, 0, 1, 2),
        narrow_to={"stages.2.1.conv1": 16, "stages.3.1.conv1": 32, "stages.3.2.conv1": 32},
    ),
    neck=dict(
        type="mmspore.TopDownNeck", in_channels=(24, 48, 64), channels=(24, 48), convs=(1, 1)
    ),
    head=dict(type="mmspore.PairHead", in_channels=24, stride=4),
    test_cfg=dict(flip_test=False),
)

train_dataloader = dict(
    batch_size=24,
    dataset=dict(
        pipeline=[
            dict(type="mmspore.SporeCrop", degrees=180, flip=0.5, scale=(0.85, 1.25), shift=0.05),
            dict(type="mmspore.PackKeypoints"),
        ]
    ),
)
auto_scale_lr = dict(base_batch_size=24)
