"""Labelled images, in the formats that labelling tools write: one module a format."""

from .sets import LabelledSet, read_labels

__all__ = ["LabelledSet", "read_labels"]
