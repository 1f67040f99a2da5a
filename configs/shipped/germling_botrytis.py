# The germling model, fine-tuned to need no examples of Botrytis. Needs the public sets that the
# model card credits, under data/.
_base_ = "../germling.py"

load_from = "germling"
fields = dict(kind="botrytis", boxes="body", images=100, size=(1024, 768), seed=2)
data = dict(name="Botrytis", simulated=dict(fields, _delete_=True))
# These stand in for it when a config of their kind starts from `botrytis`.
measuring = dict(companions=dict(detection="botrytis_boxes"), class_shares=(0.5, 0.5))
model = dict(head=dict(box_share=0.2))

other = dict(foreign=(1, 1))
train_dataloader = dict(
    dataset=dict(
        fixed_examples=True,
        drawn=dict(
            any=dict(weight=50, slenderness=(1, 1.9)),
            botrytis=dict(weight=15, kind="botrytis", tube_length=(0.7, 6)),
            wild_botrytis=dict(weight=15, kind="botrytis", tube_length=(0.7, 6), wild=True),
            fusarium=dict(weight=0),
            wild_fusarium=dict(other, weight=3),
            enlarged=dict(weight=4, kind="botrytis", wild=True, foreign=(2.2, 4.5)),
        ),
        labelled=dict(
            slender=dict(other, weight=5, path="data/species", only=["fusarium", "exserohilum"]),
            magnaporthe=dict(other, weight=3, path="data/magnaporthe"),
            pollen=dict(other, weight=3, path="data/maize-pollen"),
        ),
        pipeline=[dict(type="mmspore.GermlingCrop", size=128, unguided=0)],
    )
)
train_cfg = dict(steps=1200, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=6e-4))
smoke = {"train_dataloader.dataset.labelled": None}
