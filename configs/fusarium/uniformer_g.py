# UniFormer with GFHL alone, on heatmaps.
_base_ = "uniformer_cg.py"

model = dict(neck=None)
