_base_ = "../compact_keypoints.py"

fields = dict(images=1500, size=(704, 576), diameter=(34, 70), spores=(25, 65), rate=(0, 95))
data = dict(name="Fusarium", simulated=dict(fields, wild=True, seed=2))
train_cfg = dict(steps=2800, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
