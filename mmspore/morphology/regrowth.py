"""Whose tube is whose in one frame of a time-lapse, given the tubes of the frame before.

A single frame cannot always tell which way a tube goes on from a crossing. But a tube that lies
where it lay keeps its owner, and grows only from its tip. Distances are in bodies.
"""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from mmspore.records.lines import Tree

# Lines this close are one line.
_WIDTH = 0.15
_SPACING = _WIDTH / 2
# The share of an earlier line that must still be there.
_STILL_THERE = 0.75
# How far a tip looks ahead, and the least cosine of its turn: in the open, and past an obstacle.
_LOOKS = ((3 * _WIDTH, 0.7), (1.6, 0.93))
_BODY_RADIUS = 0.6


def regrow(
    earlier: Mapping[int, Tree], found: Mapping[int, Tree], bodies: np.ndarray
) -> dict[int, Tree]:
    """Each track's tubes, from its `earlier` ones and those that this frame alone gave to each.

    `bodies` are the (N, 2) centres of all the frame's spores, which hide what passes under them.
    """
    if not any(found.values()):
        return {}
    scene = _Scene(found, bodies)
    trees = {track: scene.still_there(tree) for track, tree in earlier.items()}
    for tree in trees.values():
        for line, _ in tree:
            scene.claim(line)
    for track, tree in trees.items():
        tree[:] = [(scene.grown(line, track), parent) for line, parent in tree]
    for track, own in found.items():
        for line, parent in own:
            scene.adopt(line, parent < 0, trees.setdefault(track, []))
    return trees


class _Scene:
    """All the frame's centre lines as points, whoever they were given to."""

    def __init__(self, found: Mapping[int, Tree], bodies: np.ndarray) -> None:
        lines = [(track, _resampled(line)) for track, tree in found.items() for line, _ in tree]
        self._points = np.concatenate([line for _, line in lines])
        self._tangents = np.concatenate([_unit(_course(line)) for _, line in lines])
        self._owners = np.concatenate([np.full(len(line), track) for track, line in lines])
        self._near, self._bodies = KDTree(self._points), KDTree(bodies)
        self._claimed = np.zeros(len(self._points), bool)

    def still_there(self, tree: Tree) -> Tree:
        kept: Tree = []
        numbers = {-1: -1}
        for number, (line, parent) in enumerate(tree):
            points = _resampled(line)
            shown = self._near.query(points)[0] < _WIDTH
            if parent in numbers and shown.any() and self._covered(points).mean() >= _STILL_THERE:
                numbers[number] = len(kept)
                kept.append((line, numbers[parent]))
        return kept

    def claim(self, line: np.ndarray) -> None:
        for near in self._near.query_ball_point(_resampled(line), _WIDTH):
            self._claimed[near] = True

    def grown(self, line: np.ndarray, track: int) -> np.ndarray:
        """The line, led on from its tip along what nobody has claimed."""
        added, heading = [line[-1]], _unit(_course(_resampled(line))[-1])
        while (step := self._next(added[-1], heading, track)) is not None:
            self._claimed[step] = True
            tangent = self._tangents[step] * np.sign(self._tangents[step] @ heading)
            heading = _unit(heading + _unit(self._points[step] - added[-1]) + tangent)
            added.append(self._points[step])
        if len(added) == 1:
            return line
        self.claim(np.array(added))
        return np.vstack([line, added[1:]])

    def adopt(self, line: np.ndarray, leaves_body: bool, tree: Tree) -> None:
        """Add the stretches of `line` that are new, and start from the body or from its tubes."""
        points = _resampled(line)
        free = np.flatnonzero(~self._claimed[self._near.query(points)[1]])
        # A stretch goes on across a tube, but ends where it would run along one.
        breaks = np.flatnonzero(np.diff(free) > 5 * _WIDTH / _SPACING) + 1
        for run in np.split(free, breaks) if len(free) else ():
            first, last = int(run[0]), int(run[-1])
            stretch = points[first : last + 1]
            # (lines, points) from each point of the stretch to each of the spore's own lines.
            apart = np.array([KDTree(_resampled(own)).query(stretch)[0] for own, _ in tree])
            # What runs beside its own tube is that tube, which has shifted a little.
            if tree and np.median(apart.min(axis=0)) < 2.5 * _WIDTH:
                continue
            is_long = len(run) > 2 * _WIDTH / _SPACING
            if leaves_body and first <= 1 and (is_long or last == len(points) - 1):
                tree.append((points[: last + 1], -1))
            elif is_long and tree and apart[:, 0].min() < 2 * _WIDTH:
                tree.append((points[max(first - 2, 0) : last + 1], int(apart[:, 0].argmin())))
            else:
                continue
            self.claim(tree[-1][0])

    def _next(self, tip: np.ndarray, heading: np.ndarray, track: int) -> int | None:
        for reach, least_cosine in _LOOKS:
            near = np.array(self._near.query_ball_point(tip, reach), int)
            near = near[~self._claimed[near]]
            steps = self._points[near] - tip
            lengths, ahead = np.linalg.norm(steps, axis=1), _unit(steps) @ heading
            along = abs(self._tangents[near] @ heading)
            fits = (np.minimum(ahead, along) > least_cosine) & (lengths > _SPACING / 2)
            scores = ahead + along + 0.1 * (self._owners[near] == track) - 0.2 * lengths
            if fits.any():
                best = int(near[np.where(fits, scores, -np.inf).argmax()])
                if self._covered(np.linspace(tip, self._points[best], 7)[1:-1]).mean() > 0.7:
                    return best
        return None

    def _covered(self, points: np.ndarray) -> np.ndarray:
        on_line = self._near.query(points)[0] < _WIDTH
        return on_line | (self._bodies.query(points)[0] < _BODY_RADIUS)


def _resampled(line: np.ndarray) -> np.ndarray:
    reached = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    at = np.linspace(0, reached[-1], max(2, round(reached[-1] / _SPACING) + 1))
    return np.column_stack([np.interp(at, reached, axis) for axis in line.T])


def _course(points: np.ndarray) -> np.ndarray:
    """(P, 2) the line's direction about each point, taken over a few points each way."""
    index = np.arange(len(points))
    return points[(index + 4).clip(max=len(points) - 1)] - points[(index - 4).clip(min=0)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
