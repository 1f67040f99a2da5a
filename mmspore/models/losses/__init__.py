"""Losses."""

from .box_losses import CIoULoss, PIoULoss, WiseIoULoss
from .gfhl import GFHLoss
from .set_prediction import DynamicKLoss
from .swap_invariant import SwapInvariantLoss

__all__ = ["CIoULoss", "DynamicKLoss", "GFHLoss", "PIoULoss", "SwapInvariantLoss", "WiseIoULoss"]
