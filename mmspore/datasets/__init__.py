"""Records served to MMDetection and MMPose."""

# First, because a spawned loader worker starts by importing a dataset class.
import mmspore.upstream  # noqa: F401

# isort: split
from . import detection, germlings, keypoints, sampler  # noqa: F401
