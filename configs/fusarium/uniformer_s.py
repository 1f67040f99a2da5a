# UniFormer with SimCC alone, and its usual KL loss.
_base_ = "uniformer_cs.py"

model = dict(neck=None)
