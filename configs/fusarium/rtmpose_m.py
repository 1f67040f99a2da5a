# The Fusarium paper's keypoint baseline: MMPose's RTMPose-m, from scratch on the paper's schedule.
_base_ = [
    "../_base_/models/top_down.py",
    "../_base_/datasets/keypoints.py",
    "../_base_/schedules/fusarium_keypoints_210e.py",
    "../_base_/default_runtime.py",
]

size = _base_.measuring.input_size[::-1]  # MMPose gives width first
codec = dict(type="SimCCLabel", input_size=size, sigma=(4.9, 5.66), normalize=False)

model = dict(
    backbone=dict(
        _scope_="mmdet",
        type="CSPNeXt",
        deepen_factor=0.67,
        widen_factor=0.75,
        out_indices=(4,),
        norm_cfg=dict(type="BN"),
    ),
    head=dict(
        type="RTMCCHead",
        in_channels=768,
        out_channels=4,
        input_size=size,
        in_featuremap_size=(size[0] // 32, size[1] // 32),
        final_layer_kernel_size=7,
        gau_cfg=dict(
            hidden_dims=256,
            s=128,
            expansion_factor=2,
            dropout_rate=0.0,
            drop_path=0.0,
            act_fn="SiLU",
            use_rel_bias=False,
            pos_enc=False,
        ),
        # The head's own `acc_pose` in the log takes the ends as labelled, and so reads low.
        loss=dict(
            type="mmspore.SwapInvariantLoss",
            loss=dict(type="KLDiscretLoss", beta=10.0, label_softmax=True),
        ),
        decoder=codec,
    ),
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
