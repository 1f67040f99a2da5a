# The germling model, fine-tuned to need no examples of Fusarium. Needs the public sets that the
# model card credits, under data/.
_base_ = "../germling.py"

load_from = "germling"
fields = dict(_delete_=True, kind="fusarium", images=200, size=(640, 512), seed=2)
data = dict(name="Fusarium", simulated=fields)
# These stand in for it when a config of their kind starts from `fusarium`.
measuring = dict(companions=dict(detection="fusarium_boxes", keypoints="fusarium_keypoints"))
# Clumps and clutter leave some calls in doubt, which then follow the field.
measuring["class_shares"] = (0.5, 0.5)
model = dict(head=dict(box_share=0.2))

other = dict(foreign=(1, 1))
train_dataloader = dict(
    dataset=dict(
        fixed_examples=True,
        drawn=dict(
            any=dict(weight=10, slenderness=(4, 11)),
            short_tubes=dict(weight=22, kind="fusarium"),
            fusarium=dict(weight=30, tube_length=(0.7, 6)),
            wild_fusarium=dict(weight=10),
            stout=dict(other, weight=3, slenderness=(1, 2.5)),
            enlarged=dict(weight=2, kind="fusarium", wild=True, foreign=(2.8, 5)),
        ),
        labelled=dict(
            fusarium=dict(
                weight=19,
                path="data/species",
                only=["fusarium"],
                dormant=True,
                grafted=0.4,
                hyphae=["mycelium"],
            ),
            dark=dict(other, weight=2, path="data/species", only=["alternaria", "curvularia"]),
            magnaporthe=dict(other, weight=2, path="data/magnaporthe"),
            pollen=dict(other, weight=2, path="data/maize-pollen"),
        ),
        pipeline=[dict(type="mmspore.GermlingCrop", size=128, unguided=0)],
    )
)
train_cfg = dict(steps=10000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
smoke = {"train_dataloader.dataset.labelled": None}
