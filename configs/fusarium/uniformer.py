# Plain UniFormer: heatmaps and squared error.
_base_ = "uniformer_c.py"

model = dict(neck=None)
