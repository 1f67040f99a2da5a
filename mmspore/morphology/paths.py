"""Which root goes with which end, and by what path through the graph of ridges."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csgraph, csr_array

DEAREST = 30.0  # no search goes past this cost
# A long tube explains more of the map: each px between its ends has a worth, which is halved far
# out, so that no path gains by hopping from tube to tube.
_REACH_WORTH, _FULL_REACH = 0.02, 120
_SHARING_COST = 6.0  # of an end that another tube has taken
_CHOICES, _ROOTS_AT_ONCE = 6, 24


def match_ends(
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
            offers[index][members[end]] = totals[end], members[path_to(before, end)]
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
            graph[low:high, low:high], indices=own - low, return_predecessors=True, limit=DEAREST
        )
        for row, index in enumerate(batch):
            yield int(index), order[low:high], costs[row], before[row]


def path_to(before: np.ndarray, end: int) -> list[int]:
    path = [end]
    while (end := before[end]) >= 0:
        path.append(end)
    return path[::-1]
