"""Detectors."""

from .dense import DenseDetector

__all__ = ["DenseDetector"]
