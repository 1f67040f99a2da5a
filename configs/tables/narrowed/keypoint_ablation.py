# The UniFormer rows of the Fusarium paper's Table 3, narrowed until a row trains in about two
# minutes on one CPU core.
_base_ = ["../fusarium_table3.py", "../_base_/short_run.py"]

title = "Keypoint ablation: narrowed models, simulated spores"
budget = 1100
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
notes = [
    "UniFormer has one block a stage and 16 to 64 channels. It trains with Muon on batches of "
    "16 crops of 64 × 64. AP is by OKS, on labelled boxes."
]

options = dict(
    measuring=dict(input_size=(64, 64)),
    model=dict(
        data_preprocessor=dict(mean=[160] * 3, std=[40] * 3, batch_augments=None),
        backbone=dict(depths=(1, 1, 1, 1), widths=(16, 32, 64, 64), drop_path=0),
        head=dict(in_channels=64, deconv_channels=(32, 32, 32)),
    ),
    train_dataloader=dict(
        batch_size=16,
        dataset=dict(
            pipeline=[
                dict(type="mmspore.SporeCrop", degrees=180, flip=0.5),
                dict(type="mmspore.PackKeypoints"),
            ]
        ),
    ),
)

# Targets narrow with the crop: sigma is 4 bins (2 px) for SimCC, and a cell (4 px) for heatmaps.
rows = {
    name: dict(
        _delete_=True,
        config=config,
        options={
            "model.neck": dict(in_channels=64) if "CBAM" in name else None,
            "model.head.sigma": 4 if "SimCC" in name else 1,
        },
    )
    if name.startswith("UniFormer")
    else None
    for name, config in _base_.rows.items()
}
