# A baseline of the rice paper: MMDetection's SSD with VGG-16. It has the seven levels of SSD512,
# with that model's default boxes enlarged from 512 to the paper's 640 px.
_base_ = [
    "mmdet::_base_/models/ssd300.py",
    "../_base_/datasets/stock_stems.py",
    "../_base_/schedules/rice_baselines_100e.py",
    "../_base_/default_runtime.py",
]

widths = (512, 1024, 512, 256, 256, 256, 256)
sides = [25, 64, 166, 268, 371, 473, 576, 678]
model = dict(
    # These weights expect standardised pixels, unlike the Caffe ones of the stock config.
    data_preprocessor=dict(std=[58.395, 57.12, 57.375], pad_size_divisor=32),
    backbone=dict(init_cfg=dict(checkpoint="timm://vgg16.tv_in1k")),
    # Every level halves the last, so that an image of any shape has all seven.
    neck=dict(out_channels=widths, level_strides=(2,) * 5, level_paddings=(1,) * 5),
    bbox_head=dict(
        in_channels=widths,
        num_classes=4,
        anchor_generator=dict(
            _delete_=True,
            type="SSDAnchorGenerator",
            scale_major=False,
            strides=[8, 16, 32, 64, 128, 256, 512],
            ratios=[[2], [2, 3], [2, 3], [2, 3], [2, 3], [2], [2]],
            min_sizes=sides[:-1],
            max_sizes=sides[1:],
        ),
    ),
)
