# Crops of germinated spores for any top-down MMPose model. A config supplies the pipeline:
# mmspore.SporeCrop, then GenerateTarget with its codec, then PackPoseInputs.
default_scope = "mmpose"

# Set `path` (or pass --data) to train on your own labels; the simulated set is used otherwise.
data = dict(path=None, simulated=dict(kind="fusarium", images=400, seed=0))

# The crop is (height, width). Its margin grows from 1.25 until it holds every labelled point.
measuring = dict(input_size=(256, 192), crop_margin=1.25)

train_dataloader = dict(
    batch_size=64,
    sampler=dict(type="mmspore.SeekableSampler"),
    dataset=dict(type="mmspore.KeypointDataset"),
)
val_dataloader = dict(dataset=dict(type="mmspore.KeypointDataset"))
val_cfg = dict(type="mmspore.MeasureLoop")
val_evaluator = dict(type="mmspore.KeypointMetric", sigma=0.05)
