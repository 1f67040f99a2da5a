# Needs the three public sets that the model card credits, under data/.
_base_ = "../germling.py"

data = dict(name="simulated fields of any species, and real spores of six genera and maize")
train_dataloader = dict(
    dataset=dict(
        labelled=dict(
            # Real bodies and clutter. These spores are dormant, so some are given drawn tubes.
            species=dict(
                weight=18, path="data/species", dormant=True, grafted=0.55, hyphae=["mycelium"]
            ),
            magnaporthe=dict(weight=3, path="data/magnaporthe", dormant=True, grafted=0.6),
            pollen=dict(weight=4, path="data/maize-pollen"),
        )
    )
)
# These sets' boxes are loose, and the outlines should follow the walls.
model = dict(head=dict(box_share=0.1))
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
train_cfg = dict(steps=22000)
smoke = {"train_dataloader.dataset.labelled": None}
