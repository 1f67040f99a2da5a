"""Tubes: the cheapest paths from roots to tips, and then the branches that join them.

Points are x + iy, in the network's pixels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from . import maps
from .bodies import Bodies
from .paths import DEAREST, match_ends, path_to
from .peaks import as_xy, find_peaks, sample
from .ridges import Nodes, growth_at, link, ridge_nodes, unit
from .roots import find_roots

Tree = list[tuple[np.ndarray, int]]

_FAINTEST_TIP, _SURE_TIP = 0.04, 0.2
_EDGE = 5  # px from the image's edge, within which a tube has left it
# The costs of ending where a line just fades, and for each e-fold that a tip is below a clear one.
_FADING_COST, _WEAK_TIP_COST = 4.0, 2.2
_SAME_LINE, _FORK_REACH, _SHORTEST_BRANCH = 2.8, 9, 9  # px
_STRAIGHT_ON, _SHARPEST_FORK = 0.94, -0.45  # cosines of the angle between a branch and its tube
_BRANCH_ROUNDS = 3
_SMOOTHING = np.array([1, 6, 15, 20, 15, 6, 1]) / 64


@dataclass(eq=False)
class _Line:
    body: int
    points: np.ndarray
    parent: "_Line | None" = None
    final: bool = False  # its tip was given


def grow_trees(
    fine: np.ndarray,
    coarse: np.ndarray,
    bodies: Bodies,
    size: tuple[float, float],
    marked: np.ndarray | None = None,
) -> list[Tree]:
    """The tubes of each body, in an image of `size`.

    `marked` (M, 3) holds the body, root and tip of tubes whose ends are given. Such a body gets
    just those and their branches, or none if one of them is lost.
    """
    marked = np.empty((0, 3), complex) if marked is None else marked
    marked_bodies = marked[:, 0].real.astype(int)
    roots, owners, worths = find_roots(fine, coarse, bodies)
    free = ~np.isin(owners, marked_bodies)
    roots = Nodes.at(roots.places[free], roots.headings[free]) + Nodes.any_way(marked[:, 1])
    owners = np.concatenate([owners[free], marked_bodies])
    worths = np.concatenate([worths[free], np.full(len(marked), DEAREST)])
    peaks, heights = find_peaks(fine[maps.TIP], _FAINTEST_TIP)
    # A tube that a person has marked is one, however it lines up with others.
    ridges = ridge_nodes(fine, coarse, with_rulings=bool(len(marked)))
    ends = Nodes.at(peaks, unit(growth_at(coarse, peaks))) + Nodes.any_way(marked[:, 2])
    nodes = ridges + roots + ends
    kinds = np.repeat(range(4), [len(ridges), len(roots), len(peaks), len(marked)])
    graph = link(nodes, kinds == 1, kinds > 1)

    # What it costs to end at each node.
    endings = np.full(len(nodes), np.inf)
    dead = np.flatnonzero((kinds == 0) & (np.diff(graph.indptr) == 0))
    dead = dead[_nearest(peaks[heights > _SURE_TIP], nodes.places[dead])[0] > 7]
    margins = np.minimum(as_xy(nodes.places[dead]), size - as_xy(nodes.places[dead])).min(axis=1)
    endings[dead] = np.where(margins < _EDGE, 0.5, _FADING_COST)
    endings[kinds == 2] = _WEAK_TIP_COST * np.log(0.6 / heights).clip(0)

    sources = np.flatnonzero(kinds == 1)
    goals = np.concatenate([np.full(free.sum(), -1), np.flatnonzero(kinds == 3)])
    paths = match_ends(graph, nodes.places, sources, worths, goals, endings)
    lost = {
        body
        for body, goal, path in zip(owners, goals, paths, strict=True)
        if goal >= 0 and path is None
    }
    lines = [
        _Line(int(body), nodes.places[path], final=goal >= 0)
        for body, goal, path in zip(owners, goals, paths, strict=True)
        if path is not None and body not in lost
    ]
    sure = sample(fine[maps.TIP], nodes.places[kinds == 2]) > _SURE_TIP
    tips = np.concatenate([np.flatnonzero(kinds == 2)[sure], dead[margins < _EDGE]])
    for _ in range(_BRANCH_ROUNDS):
        if not (lines and _add_branches(graph, nodes, kinds == 0, tips, lines)):
            break
    return _as_trees(lines, len(bodies.outlines))


def _add_branches(
    graph: csr_array, nodes: Nodes, is_ridge: np.ndarray, tips: np.ndarray, lines: list[_Line]
) -> bool:
    """Follow unclaimed tips back. One whose line begins at a tube joins it; others only cross."""
    dense = [_even(line.points, 1.5) for line in lines]
    points, owners = np.concatenate(dense), np.repeat(range(len(lines)), [len(d) for d in dense])
    along = unit(np.concatenate([np.gradient(line) for line in dense]))
    tips = tips[_nearest(np.array([line[-1] for line in dense]), nodes.places[tips])[0] > 5]
    if not len(tips):
        return False
    gaps, near = _nearest(points, nodes.places, _FORK_REACH)
    aligned = abs((nodes.headings * along[near].conj()).real) > 0.8
    unclaimed = np.flatnonzero(is_ridge & ~(aligned & (gaps < _SAME_LINE)))
    members = np.concatenate([np.setdiff1d(unclaimed, tips), tips])
    rest = graph[members][:, members]
    starts = np.flatnonzero(np.bincount(rest.indices, minlength=len(members)) == 0)
    costs, before, origins = csgraph.dijkstra(
        rest, indices=starts, return_predecessors=True, min_only=True, limit=DEAREST
    )
    used, ends = set(), np.arange(len(members) - len(tips), len(members))
    for end in ends[np.argsort(costs[ends])]:
        if origins[end] < 0 or origins[end] in used:
            continue
        first = members[origins[end]]
        fork = near[first]
        # A line that leaves the image shows no tip, and may be a chamber's: it must go straight on.
        least = _STRAIGHT_ON if is_ridge[members[end]] else _SHARPEST_FORK
        if gaps[first] > _FORK_REACH or (nodes.headings[first] * along[fork].conj()).real < least:
            continue
        branch = np.concatenate([[points[fork]], nodes.places[members[path_to(before, end)]]])
        parent = lines[owners[fork]]
        if abs(np.diff(branch)).sum() < _SHORTEST_BRANCH:
            continue
        if abs(parent.points[-1] - points[fork]) >= 3:
            lines.append(_Line(parent.body, branch, parent))
        elif parent.final:
            continue
        else:
            parent.points = np.concatenate([parent.points, branch[1:]])
        used.add(origins[end])
    return bool(used)


def _as_trees(lines: list[_Line], bodies: int) -> list[Tree]:
    trees: list[Tree] = [[] for _ in range(bodies)]
    numbers: dict[_Line | None, int] = {None: -1}
    for line in lines:
        numbers[line] = len(trees[line.body])
        trees[line.body].append((as_xy(_smoothed(line.points)), numbers[line.parent]))
    return trees


def _smoothed(points: np.ndarray) -> np.ndarray:
    """Jitter would add to the length. Both ends stay where they are."""
    points = _even(points, 1.5)
    reach = np.minimum(np.arange(1, len(_SMOOTHING) // 2 + 1), len(points) - 1)
    before, after = 2 * points[0] - points[reach[::-1]], 2 * points[-1] - points[-1 - reach]
    smooth = np.convolve(np.concatenate([before, points, after]), _SMOOTHING, "valid")
    return np.append(smooth[:-1:2], smooth[-1])


def _even(points: np.ndarray, step: float) -> np.ndarray:
    along = np.concatenate([[0], abs(points[1:] - points[:-1]).cumsum()])
    steps = int(along[-1] / step) + 1
    return np.interp(np.arange(steps + 1) * (along[-1] / steps), along, points)


def _nearest(
    among: np.ndarray, points: np.ndarray, within: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices. Where nothing is `within` reach, they are infinite and arbitrary."""
    gaps, near = KDTree(as_xy(among)).query(as_xy(points), distance_upper_bound=within)
    return gaps, near.clip(max=len(among) - 1)
