"""Detectors."""

from .dense import DenseDetector
from .germling import GermlingDetector, GermlingPreprocessor

__all__ = ["DenseDetector", "GermlingDetector", "GermlingPreprocessor"]
