"""Tubes: the cheapest paths from roots to tips, and then the branches that join them.

Points are x + iy, in the network's pixels.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree
from scipy.special import logit

from . import maps
from .bodies import Bodies
from .peaks import as_xy, find_peaks, sample
from .ridges import Nodes, growth_at, link, ridge_nodes

Tree = list[tuple[np.ndarray, int]]

LEAST_CALL = 0.1  # a body that is less likely to have germinated gets no tube
_FAINTEST_END, _SURE_TIP = 0.04, 0.2
# A root is worth so much for each doubling of its height over the even one, and a body's best root
# also for the log odds of its call. It gets a tube if a path costs less than that.
_EVEN_ROOT, _ROOT_WORTH, _CALL_WORTH, _FIRST_WORTH = 0.1, 2.0, 1.5, 0.5
# A long tube explains more of the map: each px between its ends has a worth, which is halved far
# out, so that no path gains by hopping from tube to tube.
_REACH_WORTH, _FULL_REACH = 0.02, 50
_WALL_REACH = 7  # px from a root to its body's outline
_EDGE = 5  # px from the image's edge, within which a tube has left it
# The costs of ending where a line fades without a tip, and on an end that another tube has taken.
_FADING_COST, _SHARING_COST = 4.0, 8.0
_DEAREST = 30.0
_CHOICES, _ROOTS_AT_ONCE = 6, 24
_SAME_LINE, _FORK_REACH, _SHORTEST_BRANCH = 2.8, 9, 9  # px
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
    roots, owners, worths = _find_roots(fine, coarse, bodies)
    free = ~np.isin(owners, marked_bodies)
    roots = Nodes.at(roots.places[free], roots.headings[free]) + _any_way(marked[:, 1])
    owners = np.concatenate([owners[free], marked_bodies])
    worths = np.concatenate([worths[free], np.full(len(marked), _DEAREST)])
    peaks, heights = find_peaks(fine[maps.TIP], _FAINTEST_END)
    ridges = ridge_nodes(fine, coarse)
    nodes = (
        ridges + roots + Nodes.at(peaks, _unit(growth_at(coarse, peaks))) + _any_way(marked[:, 2])
    )
    kinds = np.repeat(range(4), [len(ridges), len(roots), len(peaks), len(marked)])
    graph = link(nodes, kinds == 1, kinds > 1)

    # What it costs to end at each node.
    endings = np.full(len(nodes), np.inf)
    dead = np.flatnonzero((kinds == 0) & (np.diff(graph.indptr) == 0))
    dead = dead[_nearest(peaks[heights > _SURE_TIP], nodes.places[dead])[0] > 7]
    margins = np.minimum(as_xy(nodes.places[dead]), size - as_xy(nodes.places[dead])).min(axis=1)
    endings[dead] = np.where(margins < _EDGE, 0.5, _FADING_COST)
    endings[kinds == 2] = 1.3 * np.log(0.6 / heights).clip(0)

    sources = np.flatnonzero(kinds == 1)
    goals = np.concatenate([np.full(free.sum(), -1), np.flatnonzero(kinds == 3)])
    paths = _match_ends(graph, nodes.places, sources, worths, goals, endings)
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
    tips = np.flatnonzero(kinds == 2)[sure]
    for _ in range(_BRANCH_ROUNDS):
        if not (lines and _add_branches(graph, nodes, kinds == 0, tips, lines)):
            break
    return _as_trees(lines, len(bodies.outlines))


def _find_roots(
    fine: np.ndarray, coarse: np.ndarray, bodies: Bodies
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """Peaks of the root map, each with the body whose wall it is on and grows away from, and
    its worth."""
    places, heights = find_peaks(fine[maps.ROOT], _FAINTEST_END)
    hosts = np.flatnonzero(bodies.germinated > LEAST_CALL)
    if not len(hosts) or not len(places):
        return _any_way(places[:0]), hosts[:0], heights[:0]
    growth, walls = growth_at(coarse, places), bodies.outlines[hosts]
    gaps, near = KDTree(as_xy(walls.ravel())).query(as_xy(places), k=walls.shape[1] // 2)
    near //= walls.shape[1]
    outward = _unit(places[:, None] - walls.mean(axis=1)[near])
    priors = np.log(bodies.germinated * bodies.scores + 1e-9)[hosts]
    fit = 2.5 * (growth[:, None] * outward.conj()).real - gaps / 3 + priors[near]
    best = np.arange(len(places)), np.where(gaps < _WALL_REACH, fit, -np.inf).argmax(axis=1)
    owners, on_wall = hosts[near[best]], gaps[best] < _WALL_REACH

    taken: dict[int, list[int]] = {}
    worths = _ROOT_WORTH * np.log2(heights / _EVEN_ROOT)
    odds = _FIRST_WORTH + _CALL_WORTH * logit(bodies.germinated.clip(0.01, 0.99))
    for index in np.flatnonzero(on_wall):  # highest first
        others = taken.setdefault(owners[index], [])
        if not others:
            worths[index] += odds[owners[index]]
        else:
            worths[index] += min(odds[owners[index]], 0)
        if (abs(places[others] - places[index]) > 5).all():
            others.append(index)
    kept = np.array([index for own in taken.values() for index in own], int)
    headings = _unit(growth + 0.2 * outward[best])
    return Nodes.at(places[kept], headings[kept]), owners[kept], worths[kept]


def _match_ends(
    graph: csr_array,
    places: np.ndarray,
    roots: np.ndarray,
    worths: np.ndarray,
    goals: np.ndarray,
    endings: np.ndarray,
) -> list[np.ndarray | None]:
    """A path for each root that is worth one. Together they cost least, and few share an end."""
    offers: list[dict[int, tuple[float, np.ndarray]]] = [{} for _ in roots]
    for index, members, costs, before in _searches(graph, roots):
        if goals[index] >= 0:
            totals = np.where(members == goals[index], costs, np.inf)
        else:
            reach = abs(places[members] - places[roots[index]])
            totals = (
                costs + endings[members] - _REACH_WORTH * np.minimum(reach, _FULL_REACH + reach / 2)
            )
        ends = np.flatnonzero(np.isfinite(totals))
        for end in ends[np.argsort(totals[ends])[:_CHOICES]]:
            offers[index][members[end]] = totals[end], members[_path(before, end)]
    entries = [
        (root, end, cost) for root, own in enumerate(offers) for end, (cost, _) in own.items()
    ]
    if not entries:
        return [None] * len(roots)
    # Each root may also go without, or take its first choice without claiming it.
    shared = [
        min((cost for cost, _ in own.values()), default=np.inf) + _SHARING_COST for own in offers
    ]
    for root, cost in enumerate(np.minimum(shared, worths)):
        entries.append((root, len(places) + root, cost))
    rows, columns, weights = map(np.array, zip(*entries, strict=True))
    ends, columns = np.unique(columns, return_inverse=True)
    table = csr_array(
        (weights - weights.min() + 1, (rows.astype(np.int32), columns.astype(np.int32)))
    )
    chosen = ends[csgraph.min_weight_full_bipartite_matching(table)[1]]
    return [
        own.get(end, next(iter(own.values())))[1] if end in own or cost < worth else None
        for own, end, cost, worth in zip(offers, chosen, shared, worths, strict=True)
    ]


def _searches(
    graph: csr_array, roots: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """For each root: its number, some nodes, and among those each one's cost and predecessor.

    A few neighbouring roots are searched at once, among only the nodes that they are joined to.
    """
    groups = csgraph.connected_components(graph, connection="weak")[1]
    order = np.argsort(groups, kind="stable")
    ranks, graph, groups = np.argsort(order), graph[order][:, order], groups[order]
    queue = np.argsort(ranks[roots])
    for start in range(0, len(queue), _ROOTS_AT_ONCE):
        batch = queue[start : start + _ROOTS_AT_ONCE]
        own = ranks[roots[batch]]
        low, high = np.searchsorted(groups, groups[own[[0, -1]]] + (0, 1))
        costs, before = csgraph.dijkstra(
            graph[low:high, low:high], indices=own - low, return_predecessors=True, limit=_DEAREST
        )
        for row, index in enumerate(batch):
            yield int(index), order[low:high], costs[row], before[row]


def _add_branches(
    graph: csr_array, nodes: Nodes, is_ridge: np.ndarray, tips: np.ndarray, lines: list[_Line]
) -> bool:
    """Follow unclaimed tips back. One whose line begins at a tube joins it; others only cross."""
    dense = [_even(line.points, 1.5) for line in lines]
    points, owners = np.concatenate(dense), np.repeat(range(len(lines)), [len(d) for d in dense])
    along = _unit(np.concatenate([np.gradient(line) for line in dense]))
    tips = tips[_nearest(np.array([line[-1] for line in dense]), nodes.places[tips])[0] > 5]
    if not len(tips):
        return False
    gaps, near = _nearest(points, nodes.places, _FORK_REACH)
    aligned = abs((nodes.headings * along[near].conj()).real) > 0.8
    members = np.concatenate([np.flatnonzero(is_ridge & ~(aligned & (gaps < _SAME_LINE))), tips])
    rest = graph[members][:, members]
    starts = np.flatnonzero(np.bincount(rest.indices, minlength=len(members)) == 0)
    costs, before, origins = csgraph.dijkstra(
        rest, indices=starts, return_predecessors=True, min_only=True, limit=_DEAREST
    )
    used, ends = set(), np.arange(len(members) - len(tips), len(members))
    for end in ends[np.argsort(costs[ends])]:
        if origins[end] < 0 or origins[end] in used:
            continue
        first = members[origins[end]]
        fork = near[first]
        backward = (nodes.headings[first] * along[fork].conj()).real < -0.45
        if gaps[first] > _FORK_REACH or backward:
            continue
        branch = np.concatenate([[points[fork]], nodes.places[members[_path(before, end)]]])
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


def _path(before: np.ndarray, end: int) -> list[int]:
    path = [end]
    while (end := before[end]) >= 0:
        path.append(end)
    return path[::-1]


def _nearest(
    among: np.ndarray, points: np.ndarray, within: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices. Where nothing is `within` reach, they are infinite and arbitrary."""
    gaps, near = KDTree(as_xy(among)).query(as_xy(points), distance_upper_bound=within)
    return gaps, near.clip(max=len(among) - 1)


def _any_way(places: np.ndarray) -> Nodes:
    return Nodes.at(places, np.zeros_like(places))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(abs(vectors), 1e-9))
