# Our compact detector as a row of the comparison. It keeps its own scale, tiles and schedule.
_base_ = "../compact_detector.py"

data = dict(simulated=dict(kind="botrytis", images=500))
# These boxes hold the tubes, so a small body leaves room for a whole tube in a crop.
measuring = dict(body_size=20)
