"""Training data for the germling network."""

from .crops import GermlingCrop
from .dataset import GermlingDataset, SceneSampler
from .labelled import LabelledScenes
from .scenes import DrawnScenes

__all__ = ["DrawnScenes", "GermlingCrop", "GermlingDataset", "LabelledScenes", "SceneSampler"]
