# The rice paper's Table 4, narrowed until a row trains in about two minutes on one CPU core.
_base_ = ["../rice_table4.py", "../_base_/short_run.py"]

title = "Rice ablation on small bundles: narrowed models, simulated sections"
budget = 500
data = dict(simulated=dict(images=150, size=(480, 480)))
notes = [
    "YOLOv8 has a quarter of size s's width or less. It trains with Muon on batches of four "
    "96 px crops, and is scored on whole sections."
]

narrow = dict(variant=dict(_delete_=True, version=8, depth=0.2, width=0.125, cap=256))
flips = dict(type="mmspore.BatchFlip", horizontal=0.5, vertical=0.5, diagonal=0.5)
options = dict(
    model=dict(
        data_preprocessor=dict(batch_augments=[flips]),
        backbone=narrow,
        neck=narrow,
        bbox_head=narrow,
    ),
    # Equal sizes keep the images' own scale, at which a small bundle is about 12 px across.
    data=dict(diameter=32),
    measuring=dict(mode="tiled", body_size=32),
    train_dataloader=dict(
        batch_size=4,
        dataset=dict(pipeline=[dict(type="mmspore.CachedCrop", size=96, near_objects=1)]),
    ),
)

# Not in the paper: PIoU without its focusing factor.
rows = {
    "YOLOv8 + PIoU, version 1": dict(
        config="rice/yolov8s_piou.py", options={"model.bbox_head.loss_bbox.version": 1}
    )
}
