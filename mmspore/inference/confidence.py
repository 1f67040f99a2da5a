"""Whether a model knows the spores that it is shown.

On its own species a model is sure of most of what it considers. On another, the spores that it
misses and the dirt that it takes for spores both score in between.
"""

from dataclasses import dataclass

import numpy as np

from .spec import ModelSpec

# A candidate is whatever scores this share of the model's threshold.
CANDIDATE = 0.25
# Real slides are seldom cleaner than this, whatever a model's validation images were like.
_HIGHEST_EXPECTED = 0.8
# Of the expected share. The shipped models find under 70% of the spores only below this.
_LEAST_RATIO = 0.8
# A few candidates may fall short by chance. This is how often that may refuse a good model.
_CHANCE = 0.02


def sure_and_candidates(scores: np.ndarray, threshold: float) -> tuple[int, int]:
    return int((scores >= threshold).sum()), int((scores >= CANDIDATE * threshold).sum())


@dataclass(frozen=True)
class Confidence:
    """A model's, on a sample of images."""

    sure: int
    candidates: int
    # The share that it is sure of on its own species.
    expected: float
    # Fewer spores than this show that the model knows none of what is there.
    least: int = 1

    @staticmethod
    def expected_of(spec: ModelSpec) -> float | None:
        """None for a model whose validation did not record it, which cannot be checked."""
        share = spec.metrics.get("sure_share")
        return share and min(share, _HIGHEST_EXPECTED)

    @property
    def suits(self) -> bool:
        if self.sure < self.least:
            return False
        if self.sure >= _LEAST_RATIO * self.expected * self.candidates:
            return True
        from scipy.special import bdtr  # the binomial distribution function

        return bool(bdtr(self.sure, self.candidates, self.expected) >= _CHANCE)

    def __str__(self) -> str:
        if self.sure < self.least:
            return f"it found only {self.sure}" if self.sure else "it found no spore"
        return (
            f"it was sure of {self.sure} of the {self.candidates} things that it considered, "
            f"where {self.expected:.0%} is expected"
        )
