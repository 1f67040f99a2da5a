# Our compact model for stems as a row of the comparison: the shipped `rice` recipe, a narrow
# YOLOv8. The compact spore detector gives a place one box, so it would find a stem or its
# cavity, and never both.
_base_ = "../shipped/rice.py"

data = dict(_delete_=True, simulated=dict(kind="stems", images=400, seed=0))
