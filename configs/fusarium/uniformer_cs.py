# UniFormer-CGS without GFHL. The SimCC head then takes its usual KL loss.
_base_ = "../uniformer_cgs.py"

model = dict(head=dict(loss=None))
