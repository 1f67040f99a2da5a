"""Side branches: things that look like a tube, leave it on one side, and end in the open.

Points and distances are as in `strips`.
"""

import numpy as np

from .strips import (
    HALF_WIDTH,
    NO_POINT,
    STATIONS,
    lengths,
    middle,
    normals,
    respaced,
    sample,
    smoother,
)
from .walks import Follower

MOST_BRANCHES = 2  # of one tube
_ANGLES = np.radians([35, 65, 100])  # at which to set off from the tube
_CLEARANCE = 2  # from the tube's wall to where branches are looked for
_FAINTEST_ROOT = 0.3  # of the tube's contrast


def find_branches(follower: Follower, lines: np.ndarray) -> np.ndarray:
    """(T, MOST_BRANCHES, STATIONS) lines from fork to tip; NaN where a tube has fewer."""
    found = np.full((len(lines), MOST_BRANCHES, STATIONS), NO_POINT)
    places = np.arange(3 * STATIONS - 2) / 3
    fine = lines @ (1 - abs(places - np.arange(STATIONS)[:, None])).clip(0)
    tubes, roots, headings = _roots(follower, fine)
    walks = follower.best_walks(tubes, roots, headings)
    # A stub of a few steps must look more like the tube than a long branch has to.
    needed = 0.7 * walks.steps + 0.1 * walks.steps.clip(1, 3)
    rows = np.flatnonzero((walks.scores >= needed) & ~walks.blocked)
    rows = rows[np.argsort(-walks.scores[rows])]
    starts = walks.paths[rows, 0]
    headings = np.sign(walks.paths[rows, walks.steps[rows].clip(max=3)] - starts)
    forks, crosses = _forks(follower, tubes[rows], starts, headings, fine)
    longest = lengths(lines)
    for row, fork in zip(rows[~crosses], forks[~crosses], strict=True):
        branch, own = respaced(np.append(fork, walks.path(row))), found[tubes[row]]
        free, is_known = np.isnan(own[:, 0]), (abs(own - branch[-3]) < 4 * follower.unit).any()
        if free.any() and not is_known and lengths(branch) < longest[tubes[row]]:
            own[free.argmax()] = branch
    return found


def _roots(follower: Follower, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Wherever something lies right beside a tube: that tube, the point, and headings to try."""
    sideways, sides = normals(lines), np.array([-1, 1])
    reach = (follower.half_widths[:, None] + _CLEARANCE) * follower.unit * sides
    beside = lines[:, None] + reach[..., None] * sideways[:, None]
    values = sample(follower.grey, beside)
    signal = abs(values - middle(values)[..., None]) @ smoother(lines.shape[1], 2).T
    least = np.maximum(_FAINTEST_ROOT * follower.contrasts[:, None], 3 * middle(signal))
    peaks = (signal >= np.roll(signal, 1, axis=-1)) & (signal > np.roll(signal, -1, axis=-1))
    peaks &= (signal > least[..., None]) & (sample(follower.taken, beside) == 0)
    peaks[..., : lines.shape[1] // 7] = peaks[..., -2:] = False  # the body, and the tip
    tubes, side, place = np.nonzero(peaks)
    headings = -1j * sideways[tubes, place, None] * np.exp(1j * sides[side, None] * _ANGLES)
    return tubes, beside[tubes, side, place], headings


def _forks(
    follower: Follower,
    tubes: np.ndarray,
    starts: np.ndarray,
    headings: np.ndarray,
    lines: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Where each branch, run backwards, meets its tube, and whether it goes on beyond it."""
    backs = follower.unit * np.arange(1, 2 * HALF_WIDTH)
    behind = starts[:, None] - headings[:, None] * backs
    gaps = abs(behind[..., None] - lines[tubes, None]).min(axis=-1)
    back = backs[(gaps + backs / 4).argmin(axis=1)]
    beyond = [starts - (2 * back + more * follower.unit) * headings for more in (3, 6)]
    likeness = np.minimum(*(follower.match(tubes, points, headings)[0] for points in beyond))
    # A branch that leaves a bend at a tangent seems to go on as the tube itself.
    is_apart = abs(beyond[0][:, None] - lines[tubes]).min(axis=1) > 5 * follower.unit
    return starts - back * headings, is_apart & (likeness > 0.75)
