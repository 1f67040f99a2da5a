"""Choosing the networks that measure, for use on arrays."""

from mmspore.pipeline.model_choice import choose_models

__all__ = ["choose_models"]
