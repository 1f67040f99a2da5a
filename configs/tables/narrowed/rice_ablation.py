# The rice paper's Table 4, narrowed until a row trains in about a minute on one CPU core.
_base_ = ["../rice_table4.py", "../_base_/short_run.py"]

title = "Rice ablation: narrowed models"
budget = 800
data = dict(simulated=dict(images=150, size=(480, 480)))
notes = ["YOLOv8 is narrowed and trains on crops with Muon; the table's config gives the sizes."]

narrow = dict(variant=dict(_delete_=True, version=8, depth=0.2, width=0.125, cap=256))
flips = dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5)
options = dict(
    model=dict(
        data_preprocessor=dict(batch_augments=[flips]),
        backbone=narrow,
        neck=narrow,
        bbox_head=narrow,
    ),
    # Part of train picks the threshold, so that data without a test split is scored fairly on val.
    data=dict(hold_out=True),
    # The paper is about objects that span hardly more than one cell of the stride-8 map.
    measuring=dict(mode="tiled", body_size=12),
    train_dataloader=dict(
        batch_size=4,
        dataset=dict(pipeline=[dict(type="mmspore.CachedCrop", size=96, near_objects=1)]),
    ),
)
