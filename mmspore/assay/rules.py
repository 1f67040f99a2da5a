"""The lab's rule for when a spore has germinated."""

import re
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from mmspore.errors import UserError

_UNITS: dict[str, tuple[Literal["body", "µm", "px"], float]] = {
    "x": ("body", 1),
    "%": ("body", 0.01),
    "um": ("µm", 1),
    "μm": ("µm", 1),  # casefold turns the micro sign into this Greek letter
    "px": ("px", 1),
}


@dataclass(frozen=True)
class Rule:
    """The length that a spore's longest tube must reach. With 0, any visible tube will do."""

    min_tube: float = 0.0
    unit: Literal["body", "µm", "px"] = "body"

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """`0.5x` and `50%` are half the body; `10um` and `25px` are lengths."""
        if text is None:
            return cls()
        match = re.fullmatch(r"(\d*\.?\d+)\s*(\S+)", text.strip().casefold())
        if not match or match[2] not in _UNITS:
            raise UserError(
                f"--min-tube {text}: give a share of the body (0.5x, 50%) or a length (10um, 25px)"
            )
        unit, factor = _UNITS[match[2]]
        return cls(float(match[1]) * factor, unit)

    def check_points(self, has_points: bool) -> None:
        if self.min_tube and not has_points:
            raise UserError(
                "--min-tube needs tube lengths: use a keypoint model (--keypoints), or labels that "
                "have Heads and Tails"
            )

    def min_pixels(self, body_lengths: np.ndarray, um_per_px: float | None) -> np.ndarray | float:
        if self.unit == "body":
            return self.min_tube * body_lengths
        if self.unit == "px":
            return self.min_tube
        if um_per_px is None:
            raise UserError("a rule in µm needs --um-per-px, or um_per_px in the sample sheet")
        return self.min_tube / um_per_px

    def __str__(self) -> str:
        if not self.min_tube:
            return "any visible germ tube"
        length = "times the body's length" if self.unit == "body" else self.unit
        return f"a germ tube of at least {self.min_tube:g} {length}"


ANY_TUBE = Rule()
