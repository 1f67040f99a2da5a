# HRNet-W32 (Sun et al., CVPR 2019), which the Fusarium paper left for later: MMPose's, from
# scratch like the paper's own keypoint model.
_base_ = "../_base_/models/heatmaps.py"

model = dict(
    backbone=dict(
        type="HRNet",
        extra=dict(
            stage1=dict(
                num_modules=1,
                num_branches=1,
                block="BOTTLENECK",
                num_blocks=(4,),
                num_channels=(64,),
            ),
            **{
                f"stage{branches}": dict(
                    num_modules=modules,
                    num_branches=branches,
                    block="BASIC",
                    num_blocks=(4,) * branches,
                    num_channels=(32, 64, 128, 256)[:branches],
                )
                for branches, modules in [(2, 1), (3, 4), (4, 3)]
            },
        ),
    ),
    head=dict(in_channels=32, deconv_out_channels=None),
)
