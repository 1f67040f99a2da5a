"""Each tube's lengths, whether it is given by a Head and a Tail, by centre lines, or by both."""

from dataclasses import dataclass

import numpy as np

from mmspore.records import Field, Tubes
from mmspore.records.bodies import nearer_ends, placed_points
from mmspore.records.geometry import tube_lengths

EDGE_PX = 2.0
# In body lengths. The tip of a cut tube is seldom placed on the very last pixel.
_TIP_MARGIN = 0.05


@dataclass(frozen=True, eq=False)
class TubeLengths:
    """(T,) arrays in px: both ends of every spore, then the tubes of spores without points.

    An end without a tube has length 0, and one of which nothing is known has NaN.
    """

    owners: np.ndarray
    # From where the tube leaves the body to its tip.
    straight: np.ndarray
    # Along the centre line, without the branches. An untraced tube has its straight length.
    main: np.ndarray
    branches: np.ndarray
    tips: np.ndarray
    untraced: np.ndarray
    # Whether it reaches the image's edge.
    cut: np.ndarray

    def by_spore(self, values: np.ndarray) -> np.ndarray:
        """(N,) sums."""
        return np.bincount(self.owners, values).astype(float)


def tip_margins(body: np.ndarray) -> np.ndarray:
    """(N,) how near the image's edge a tip must lie for its tube to count as cut."""
    return np.fmax(_TIP_MARGIN * body, EDGE_PX)


def measure_tubes(field: Field, body: np.ndarray) -> TubeLengths:
    """`body` is each spore's length."""
    count, points = len(field.objects), placed_points(field.objects)
    tubes = Tubes.pack([()] * count) if field.objects.tubes is None else field.objects.tubes
    lines, line_owners, is_main = tubes.lines, tubes.owners, tubes.parents < 0
    by_lines = (tubes.tips > 0) & np.isnan(points).any(axis=(1, 2))
    own_row = is_main & by_lines[line_owners]
    end_rows = 2 * line_owners + nearer_ends(points[line_owners], lines.starts)
    rows = np.where(own_row, 2 * count + own_row.cumsum() - 1, end_rows)[tubes.roots]
    owners = np.concatenate([np.arange(count).repeat(2), line_owners[own_row]])

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, len(owners)).astype(float)

    def at_edge(tips: np.ndarray, spores: np.ndarray) -> np.ndarray:
        gaps = np.minimum(tips, np.subtract([field.width, field.height], tips))
        return gaps.min(axis=1) <= tip_margins(body)[spores]

    ends = np.where(by_lines[:, None], 0, tube_lengths(points)).ravel()
    chords = np.linalg.norm(lines.ends - lines.starts, axis=1)
    straight, tips = np.concatenate([ends, chords[own_row]]), summed(np.ones(len(rows)))
    cut = summed(at_edge(lines.ends, line_owners)) > 0
    cut[: 2 * count] |= at_edge(points[:, 2:].reshape(-1, 2), owners[: 2 * count]) & (ends > 0)
    untraced = (tips == 0) & (straight > 0)
    return TubeLengths(
        owners=owners,
        straight=straight,
        main=np.where(tips > 0, summed(lines.lengths * is_main), straight),
        branches=np.where(np.isnan(straight), np.nan, summed(lines.lengths * ~is_main)),
        tips=np.where(np.isnan(straight), np.nan, tips + untraced),
        untraced=untraced,
        cut=cut,
    )
