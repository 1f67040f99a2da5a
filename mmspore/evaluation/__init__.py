"""Scores of predicted records against labelled ones, with no cap on objects."""

from . import detection_metric, germling_metric, keypoint_metric  # noqa: F401
