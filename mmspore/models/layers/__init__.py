"""Layers that several networks share."""

from .multi_scale_attention import EMABottleneck, EMAttention
from .snake import SnakeBottleneck

__all__ = ["EMABottleneck", "EMAttention", "SnakeBottleneck"]
