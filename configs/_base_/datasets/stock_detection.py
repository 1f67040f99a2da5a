# Boxes for stock MMDetection models, through MMDetection's own transforms.
_base_ = "detection.py"

train_dataloader = dict(
    collate_fn=dict(type="pseudo_collate"),
    dataset=dict(
        pipeline=[
            dict(type="mmspore.LoadField"),
            dict(type="LoadAnnotations", with_bbox=True),
            dict(type="Resize", scale=None, keep_ratio=True),  # to measuring.input_size
            dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
            dict(type="PackDetInputs"),
        ]
    ),
)
