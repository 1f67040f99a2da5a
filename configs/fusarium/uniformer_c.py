# UniFormer with CBAM alone: heatmaps, and their usual squared error.
_base_ = "uniformer_cg.py"

model = dict(head=dict(loss=None))
