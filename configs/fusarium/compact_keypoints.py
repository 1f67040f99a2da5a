# Our compact keypoint model as a row of the comparison. It keeps its own crop and schedule.
_base_ = "../compact_keypoints.py"
