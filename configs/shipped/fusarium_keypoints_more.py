# The second stage of `fusarium_keypoints`: crowded fields, with more tubes that cross.
_base_ = "fusarium_keypoints.py"

data = dict(simulated=dict(images=800, spores=(40, 100), seed=1))
train_cfg = dict(steps=3000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
