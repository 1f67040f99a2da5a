# Whole germlings of any species: bodies like a few examples, with every tube. It learns from
# fresh simulated fields. To fine-tune it on your own labels, add --data and --load-from germling.
_base_ = ["_base_/default_runtime.py", "_base_/schedules/compact.py"]

default_scope = "mmdet"

# The simulated set is only scored. Labels at `path` (or --data) are also learnt from.
data = dict(
    path=None,
    simulated=dict(kind="germlings", images=300, size=(448, 448), diameter=(16, 36), seed=0),
)
measuring = dict(task="germlings", mode="tiled", input_size=(1280, 1280), size_divisor=16)

model = dict(
    type="mmspore.GermlingDetector",
    data_preprocessor=dict(type="mmspore.GermlingPreprocessor"),
    encoder=dict(type="mmspore.ExampleEncoder", channels=64, pictures=True),
    backbone=dict(
        type="mmspore.GuidedUNet", channels=(16, 32, 64, 96), blocks=(1, 1, 2), out_channels=48
    ),
    head=dict(type="mmspore.GermlingHead", in_channels=48),
)

train_dataloader = dict(
    batch_size=16,
    sampler=dict(type="mmspore.SceneSampler", reuse=16),
    collate_fn=dict(type="default_collate"),
    dataset=dict(
        type="mmspore.GermlingDataset",
        drawn=dict(
            any=dict(weight=62, kind="germlings"),
            # Slender bodies with tubes from their ends are the hardest to part from those tubes.
            fusarium=dict(weight=7, kind="fusarium", tube_length=(0.3, 5)),
            wild_fusarium=dict(weight=6, kind="fusarium", tube_length=(0.3, 3), wild=True),
            # Far too large to be bodies, so that the search for an image's scale can tell.
            enlarged=dict(weight=3, foreign=(2.2, 4.5)),
        ),
        own_share=0.6,
        pipeline=[dict(type="mmspore.GermlingCrop", size=128)],
    ),
)
val_dataloader = dict(dataset=dict(type="mmspore.GermlingDataset"))
val_cfg = dict(type="mmspore.MeasureLoop")
val_evaluator = dict(type="mmspore.GermlingMetric")

# This rate suits fine-tuning. From scratch, 1.5e-3 gets further.
optim_wrapper = dict(optimizer=dict(lr=2e-4, weight_decay=0.03))
cpu_amp = True
