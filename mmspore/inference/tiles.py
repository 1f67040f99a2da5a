"""Cutting one side of a large image into overlapping tiles."""

import math
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    stop: int
    # The tile reports the objects whose centres lie between these, well away from its cut sides.
    owns_from: float
    owns_to: float


def round_up(length: float, divisor: int) -> int:
    return math.ceil(length / divisor) * divisor


def plan_spans(length: int, largest: int, overlap: float, divisor: int) -> list[Span]:
    """The fewest tiles of about `largest` px at most. `length` is a multiple of `divisor`.

    Tiles start on multiples of `divisor`, so each sees a spore on the same grid of cells as the
    uncut image would.
    """
    overlap = round_up(overlap, divisor)
    largest = max(largest, 2 * overlap)
    if length <= largest:
        return [Span(0, length, -math.inf, math.inf)]
    count = math.ceil((length - overlap) / (largest - overlap))
    step = round_up((length - overlap) / count, divisor)
    starts = range(0, length - overlap, step)
    # Neighbours share a strip, as their estimates of one centre differ. NMS then keeps one.
    slack = overlap / 16
    return [
        Span(
            start,
            min(start + step + overlap, length),
            start + overlap / 2 - slack if start else -math.inf,
            start + step + overlap / 2 + slack if start != starts[-1] else math.inf,
        )
        for start in starts
    ]
