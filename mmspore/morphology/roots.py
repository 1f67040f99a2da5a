"""Where tubes may leave their bodies. Points are x + iy, in the network's pixels."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from . import maps
from .bodies import Bodies
from .peaks import as_xy, find_peaks
from .ridges import Nodes, growth_at, unit

_LEAST_CALL = 0.1  # a body that is less likely to have germinated gets no tube
_FAINTEST = 0.04
_WALL_REACH = 7  # px from a root to its body's outline
# A root is worth so much for each doubling of its height over the even one, and a body's best root
# also for the log odds of its call. It gets a tube if a path costs less than that.
_EVEN_ROOT, _ROOT_WORTH, _CALL_WORTH, _FIRST_WORTH = 0.1, 2.0, 1.5, 0.5


def find_roots(
    fine: np.ndarray, coarse: np.ndarray, bodies: Bodies
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """Peaks of the root map; the body whose wall each is on and grows away from; its worth."""
    places, heights = find_peaks(fine[maps.ROOT], _FAINTEST)
    hosts = np.flatnonzero(bodies.germinated > _LEAST_CALL)
    if not len(hosts) or not len(places):
        return Nodes.any_way(places[:0]), hosts[:0], heights[:0]
    growth, walls = growth_at(coarse, places), bodies.outlines[hosts]
    gaps, near = KDTree(as_xy(walls.ravel())).query(as_xy(places), k=walls.shape[1] // 2)
    near //= walls.shape[1]
    outward = unit(places[:, None] - walls.mean(axis=1)[near])
    priors = np.log(bodies.germinated * bodies.scores + 1e-9)[hosts]
    fit = 2.5 * (growth[:, None] * outward.conj()).real - gaps / 3 + priors[near]
    best = np.arange(len(places)), np.where(gaps < _WALL_REACH, fit, -np.inf).argmax(axis=1)
    owners, on_wall = hosts[near[best]], gaps[best] < _WALL_REACH

    taken: dict[int, list[int]] = {}
    worths = _ROOT_WORTH * np.log2(heights / _EVEN_ROOT)
    odds = _FIRST_WORTH + _CALL_WORTH * logit(bodies.germinated.clip(0.01, 0.99))
    for index in np.flatnonzero(on_wall).tolist():  # highest first
        others = taken.setdefault(owners[index], [])
        if not others:
            worths[index] += odds[owners[index]]
        else:
            worths[index] += min(odds[owners[index]], 0)
        # However long a line is, it cannot make up for a root that is worth nothing.
        if worths[index] > 0 and (abs(places[others] - places[index]) > 5).all():
            others.append(index)
    kept = np.array([index for own in taken.values() for index in own], int)
    headings = unit(growth + 0.2 * outward[best])
    return Nodes.at(places[kept], headings[kept]), owners[kept], worths[kept]
