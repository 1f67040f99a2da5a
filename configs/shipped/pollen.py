# Needs --data: the maize pollen set that the model card credits.
_base_ = "../compact_detector.py"

data = dict(name="maize pollen", simulated=None)
