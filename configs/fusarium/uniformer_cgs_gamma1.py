_base_ = "../uniformer_cgs.py"

model = dict(head=dict(loss=dict(gamma=1)))
