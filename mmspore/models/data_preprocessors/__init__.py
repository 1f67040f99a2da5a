"""Batch preprocessing and augmentation."""

from .batch import BatchPreprocessor
from .geometric import BatchAffine, BatchFlip, BatchTwins
from .photometric import BatchHSV, BatchLighting

__all__ = [
    "BatchAffine",
    "BatchFlip",
    "BatchHSV",
    "BatchLighting",
    "BatchPreprocessor",
    "BatchTwins",
]
