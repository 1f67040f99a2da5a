"""Anchors and assigners."""

from .task_aligned import TaskAlignedAssigner

__all__ = ["TaskAlignedAssigner"]
