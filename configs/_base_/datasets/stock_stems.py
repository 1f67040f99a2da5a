# Stem sections for stock MMDetection models.
_base_ = "stock_detection.py"

data = dict(simulated=dict(kind="stems"))
# The cavity lies inside the stem's outline, so boxes only suppress those of their own class.
measuring = dict(nested=True)
train_dataloader = dict(batch_size=4)
