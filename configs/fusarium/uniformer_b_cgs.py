_base_ = "../uniformer_cgs.py"

model = dict(backbone=dict(depths=(5, 8, 20, 7), drop_path=0.4))
