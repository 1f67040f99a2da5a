"""A training set from a few labelled real images, by Poisson blending."""

from mmspore.simulation.blended_sets import BlendResult, blend

__all__ = ["BlendResult", "blend"]
