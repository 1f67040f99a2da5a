"""Whether lengths in pixels can be compared from image to image."""

import math

import numpy as np

# Objectives differ by more than this factor; the spores of one species, on average, by less.
_LEAST_STEP = 1.3
_STANDARD_ERRORS = 3
# The standard deviation of log body length: the least assumed, and the one taken if unknown.
_LEAST_SPREAD, _USUAL_SPREAD = 0.05, 0.2


class BodySizes:
    """Each image's body lengths, in a few numbers. Tubes say nothing: they change with the dose."""

    def __init__(self) -> None:
        self._images: list[str] = []
        self._moments: list[tuple[int, float, float]] = []

    def add(self, image: str, lengths: np.ndarray) -> None:
        logs = np.log(lengths[lengths > 0])
        if len(logs):
            self._images.append(image)
            self._moments.append((len(logs), float(np.median(logs)), logs.var() * len(logs)))

    def mismatch(self) -> str | None:
        """A sentence naming two images whose bodies differ as only magnification explains."""
        if not self._images:
            return None
        counts, middles, squares = np.transpose(self._moments)
        freedom = (counts - 1).sum()
        spread = math.sqrt(squares.sum() / freedom) if freedom else _USUAL_SPREAD
        # The more images there are, the further the oddest one lies by chance.
        errors = max(_STANDARD_ERRORS, 1 + math.sqrt(2 * math.log(len(counts))))
        margins = errors * max(spread, _LEAST_SPREAD) / np.sqrt(counts)
        large, small = (middles - margins).argmax(), (middles + margins).argmin()
        gap = middles[large] - middles[small]
        if gap - margins[large] - margins[small] < math.log(_LEAST_STEP):
            return None
        return (
            f"bodies are {math.exp(gap):.1f} times as long in {self._images[large]} "
            f"as in {self._images[small]}"
        )
