crop = dict(size=64, type='mmspore.CachedCrop')
data = dict(
    name='the sample',
    path='/tmp/lab/fields',
    simulated=dict(images=400, kind='fusarium', seed=0))
default_hooks = dict(
    checkpoint=dict(type='mmspore.CheckpointHook'),
    logger=dict(interval=200, type='mmspore.ProgressHook'),
    param_scheduler=dict(type='mmspore.ScheduleHook'))
default_scope = 'mmdet'
env_cfg = dict(dist_cfg=dict(backend='nccl'))
experiment_name = 'run_fc00ac'
launcher = 'none'
load_from = 'first/best.pth'
log_level = 'INFO'
log_processor = dict(by_epoch=False, window_size=50)
measuring = dict(
    body_size=24,
    input_size=(
        1280,
        1280,
    ),
    mode='tiled',
    nms_iou=0.5,
    size_divisor=16)
model = dict(
    backbone=dict(
        backbone=dict(
            frozen=(),
            model_name='mobilenetv4_conv_small.e2400_r224_in1k',
            out_indices=(
                1,
                2,
            ),
            pretrained=False,
            stages=2,
            type='mmspore.TimmBackbone'),
        type='mmspore.FlatField'),
    bbox_head=dict(
        in_channels=16, num_classes=2, stride=4, type='mmspore.CentreHead'),
    data_preprocessor=dict(
        batch_augments=[
            dict(
                diagonal=0.5,
                horizontal=0.5,
                type='mmspore.BatchFlip',
                vertical=0.5),
            dict(
                blur=0.2,
                brightness=0.2,
                cast=0.08,
                contrast=0.3,
                noise=0.02,
                saturation=0.5,
                type='mmspore.BatchLighting'),
        ],
        mean=(
            123.675,
            116.28,
            103.53,
        ),
        std=(
            58.395,
            57.12,
            57.375,
        ),
        type='mmspore.BatchPreprocessor'),
    neck=dict(
        channels=(16, ),
        convs=(1, ),
        in_channels=(
            32,
            64,
        ),
        separable=True,
        type='mmspore.TopDownNeck'),
    type='mmspore.DenseDetector')
optim_wrapper = dict(
    clip_grad=dict(foreach=True, max_norm=10),
    optimizer=dict(
        betas=(
            0.9,
            0.99,
        ),
        fused=True,
        lr=0.0002,
        type='mmspore.Muon',
        weight_decay=0.05))
param_scheduler = [
    dict(by_epoch=False, end=2, start_factor=0.1, type='LinearLR'),
    dict(
        begin=2,
        by_epoch=False,
        end_factor=0.05,
        start_factor=1,
        type='LinearLR'),
]
randomness = dict(seed=0)
resume = False
test_cfg = None
test_dataloader = None
test_evaluator = None
train_cfg = dict(max_iters=8, type='mmspore.BudgetTrainLoop', val_interval=4)
train_dataloader = dict(
    batch_size=8,
    collate_fn=dict(type='mmspore.pad_targets'),
    dataset=dict(
        data=dict(
            name='the sample',
            path='/tmp/lab/fields',
            simulated=dict(images=400, kind='fusarium', seed=0)),
        pipeline=[
            dict(size=64, type='mmspore.CachedCrop'),
        ],
        spec=dict(
            body_size=24,
            border=0,
            classes=(
                'Ag',
                'Ng',
            ),
            crop_margin=1.25,
            diameter=37.9,
            format_version=1,
            germinated=('Ag', ),
            input_size=(
                1280,
                1280,
            ),
            longest_box=30,
            metrics=dict(),
            mode='tiled',
            nested=False,
            nms_iou=0.5,
            score_threshold=0.25,
            simulated=True,
            size_divisor=16,
            task='detection',
            trained_on=
            '4 simulated images of the sample, starting from weights trained on 4 simulated images of the sample'
        ),
        split='train',
        type='mmspore.DetectionDataset'),
    num_workers=0,
    sampler=dict(type='mmspore.SeekableSampler'))
val_cfg = dict(phase='val', type='mmspore.MeasureLoop')
val_dataloader = dict(
    batch_size=1,
    dataset=dict(
        data=dict(
            name='the sample',
            path='/tmp/lab/fields',
            simulated=dict(images=400, kind='fusarium', seed=0)),
        spec=dict(
            body_size=24,
            border=0,
            classes=(
                'Ag',
                'Ng',
            ),
            crop_margin=1.25,
            diameter=37.9,
            format_version=1,
            germinated=('Ag', ),
            input_size=(
                1280,
                1280,
            ),
            longest_box=30,
            metrics=dict(),
            mode='tiled',
            nested=False,
            nms_iou=0.5,
            score_threshold=0.25,
            simulated=True,
            size_divisor=16,
            task='detection',
            trained_on=
            '4 simulated images of the sample, starting from weights trained on 4 simulated images of the sample'
        ),
        split='val',
        type='mmspore.DetectionDataset'),
    sampler=dict(shuffle=False, type='DefaultSampler'))
val_evaluator = dict(type='mmspore.DetectionMetric')
visualizer = dict(
    type='Visualizer', vis_backends=[
        dict(type='LocalVisBackend'),
    ])
work_dir = 'run'
