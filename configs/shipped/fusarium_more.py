# The second stage of `fusarium`: other fields, and so other strains and microscopes.
_base_ = "fusarium.py"

data = dict(simulated=dict(images=1200, spores=(25, 55), seed=0))
train_cfg = dict(steps=2200, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
