# The second stage of `botrytis`: other fields, and so other strains and microscopes.
_base_ = "botrytis.py"

data = dict(simulated=dict(seed=1, spores=(30, 60)))
train_cfg = dict(steps=1300, val_interval=2000)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3))
