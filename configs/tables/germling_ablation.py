# What each part of the germling model is worth. A row trains in about two minutes on a CPU core.
title = "Germlings: what the examples and fresh fields add"
subject = "spores"
budget = 1000
data = dict(
    simulated=dict(kind="germlings", images=400, size=(448, 448), diameter=(16, 36), seed=0)
)

options = {"optim_wrapper.optimizer.lr": 2e-3}
rows = {
    "Whole model": "germling.py",
    "Examples' shapes only": dict(config="germling.py", options={"model.encoder.pictures": False}),
    "Examples' size only": dict(
        config="germling.py",
        options={"model.encoder.pictures": False, "model.encoder.shapes": False},
    ),
    "Fresh fields four times as often": dict(
        config="germling.py", options={"train_dataloader.sampler.reuse": 4}
    ),
}
base = "Whole model"
columns = ["precision", "recall", "AP50", "same_call", "tube_error"]
figures = ["overlays"]
notes = ["Each test field is measured with three of its own bodies as examples."]
