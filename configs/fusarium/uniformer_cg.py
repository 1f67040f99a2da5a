# UniFormer-CGS without SimCC. GFHL then applies to heatmaps.
_base_ = "../uniformer_cgs.py"

model = dict(head=dict(type="mmspore.HeatmapHead"))
