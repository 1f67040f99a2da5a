# The UniFormer rows of the Fusarium paper's Table 3, narrowed until a row trains in about two
# minutes on one CPU core.
_base_ = ["../fusarium_table3.py", "../_base_/short_run.py"]

title = "Keypoint ablation: narrowed models"
budget = 2600
# Sparse bright fields, with boxes that hold the tubes, so that a small crop shows one spore.
data = dict(
    simulated=dict(
        images=300,
        size=(512, 384),
        diameter=(48, 56),
        spores=(5, 7),
        rate=(90, 100),
        boxes="tubes",
        optics="bright",
    )
)
notes = ["UniFormer is narrowed and trains with Muon; the table's config gives the sizes."]

options = dict(
    measuring=dict(input_size=(128, 96)),
    model=dict(
        data_preprocessor=dict(mean=[160] * 3, std=[40] * 3, batch_augments=None),
        backbone=dict(depths=(1, 1, 1, 1), widths=(16, 32, 64, 64), drop_path=0),
        head=dict(in_channels=64, deconv_channels=(32, 32, 32)),
    ),
    train_dataloader=dict(
        batch_size=8,
        dataset=dict(
            pipeline=[
                dict(type="mmspore.SporeCrop", degrees=180, flip=0.5),
                dict(type="mmspore.PackKeypoints"),
            ]
        ),
    ),
)

# The crop is half the paper's each way, so CBAM sees a map of 4 × 3. SimCC keeps the paper's sigma
# of 3 px with half its bins, which are the costly part of so small a network.
rows = {
    name: dict(
        _delete_=True,
        config=config,
        options={
            "model.neck": dict(in_channels=64) if "CBAM" in name else None,
            "model.head": dict(bins_per_pixel=1, sigma=3) if "SimCC" in name else dict(sigma=1.5),
        },
    )
    if name.startswith("UniFormer")
    else None
    for name, config in _base_.rows.items()
}
