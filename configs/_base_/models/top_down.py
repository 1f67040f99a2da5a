# What the Fusarium paper's keypoint models share. A config adds the backbone and the head.
model = dict(
    type="TopdownPoseEstimator",
    data_preprocessor=dict(
        type="PoseDataPreprocessor",
        mean=[0, 0, 0],
        std=[255, 255, 255],
        bgr_to_rgb=True,
        batch_augments=[dict(type="mmspore.BatchLighting", brightness=0.25, noise=0.03)],
    ),
    # Averaging with the mirrored crop would mix the ends: each pass may number them differently.
    test_cfg=dict(flip_test=False),
)

crop = dict(type="mmspore.SporeCrop", degrees=180, flip=0.5, scale=(0.8, 1.25), shift=0.1)

# These networks train quicker in bfloat16, on a CPU that has it.
cpu_amp = True
