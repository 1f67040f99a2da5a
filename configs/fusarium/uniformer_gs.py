# UniFormer-CGS without CBAM.
_base_ = "../uniformer_cgs.py"

model = dict(neck=None)
