"""The centre lines of germ tubes and their side branches, from the image and the four points.

Inside this module, points and distances are as in `strips`.
"""

import cv2
import numpy as np

from mmspore.records import Objects, Tubes
from mmspore.records.geometry import body_lengths

from .branches import MOST_BRANCHES, find_branches
from .strips import (
    HALF_WIDTH,
    NO_POINT,
    STATIONS,
    UNITS_A_BODY,
    across,
    centre,
    is_unbroken,
    lengths,
    middle,
    normals,
    respaced,
)
from .tube_search import search_courses
from .walks import Follower

_FIRST_PIXEL = 0.5 + 0.5j
_SHORTEST_BODY = 8  # px
_SPORES_AT_ONCE = 256  # keeps memory level, and arrays within OpenCV's 32,767 rows
_TURNS = np.array([-0.7, 0, 0.7])  # rad from the body's axis at which a tube may set off
_LEAST_NEW_STEPS = 5  # of a tube that the model missed; fewer could be the body's pointed end


def trace_tubes(image: np.ndarray, objects: Objects, complete: bool = False) -> Tubes:
    """The `traces` of objects that have keypoints, in an RGB image.

    A person's Tails are final. A model's often stop short of a long or curled tube's tip, or miss
    a second tube: `complete` follows such tubes to their ends.
    """
    assert objects.keypoints is not None
    traces = np.full((len(objects), 2, 1 + MOST_BRANCHES, STATIONS), NO_POINT)
    points, bodies = objects.keypoints @ [1, 1j], body_lengths(objects.keypoints)
    has_tube = (abs(points[:, 2:] - points[:, :2]) > 0) & np.isfinite(bodies)[:, None]
    if has_tube.any():
        # One unit serves the field, since tubes are as wide on a short spore as on a long one.
        grey, scale, unit = _prepare(image, max(np.nanmedian(bodies), _SHORTEST_BODY))
        tracer = _Tracer(grey, points * scale - _FIRST_PIXEL, objects.boxes * scale, unit)
        spores = np.flatnonzero(has_tube.any(axis=1))
        batches = np.split(spores, range(_SPORES_AT_ONCE, len(spores), _SPORES_AT_ONCE))
        for batch in batches:
            tracer.join_points(*_ends(batch, has_tube))
        if complete:
            for batch in batches:
                tracer.complete(*_ends(batch, np.ones_like(has_tube)))
        for batch in batches:
            ends = _ends(batch, tracer.traced)
            traces[*ends] = (tracer.with_branches(*ends) + _FIRST_PIXEL) / scale
    trees: list[list[tuple[np.ndarray, int]]] = [[] for _ in traces]
    for spore, end, rank in np.argwhere(np.isfinite(traces[..., 0])).tolist():
        line, tree = traces[spore, end, rank], trees[spore]
        main = max(n for n, (_, parent) in enumerate(tree) if parent < 0) if rank else -1
        tree.append((np.column_stack([line.real, line.imag]), main))
    return Tubes.pack(trees)


def _prepare(image: np.ndarray, body: float) -> tuple[np.ndarray, float, float]:
    """A smooth grey image with no needless detail, its scale, and the unit in its pixels."""
    grey, scale = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 1.0
    if body > 1.5 * UNITS_A_BODY:
        scale = max(UNITS_A_BODY / body, 1 / min(grey.shape))
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    unit = float(body * scale / UNITS_A_BODY)
    # Small spores have no pixels to spare.
    return cv2.GaussianBlur(grey, (3, 3), 0) if unit > 0.5 else grey, scale, unit


def _ends(spores: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spore and the end of each entry that an (N, 2) mask has for `spores`."""
    rows, ends = np.nonzero(wanted[spores])
    return spores[rows], ends


class _Tracer:
    """One field's lines in the making. Methods take (T,) indices of spores and of their ends."""

    def __init__(
        self, grey: np.ndarray, points: np.ndarray, boxes: np.ndarray, unit: float
    ) -> None:
        self._grey, self._unit = grey, unit
        self._heads, self._tails = points[:, :2], points[:, 2:]
        self._lines = np.full((len(points), 2, STATIONS), NO_POINT)
        self._profiles = np.zeros((len(points), 2, 2 * HALF_WIDTH + 1), np.float32)
        # The bodies and tubes that are known, which no walk may follow.
        self._taken = np.zeros_like(grey)
        has_axis = np.isfinite(self._heads).all(axis=1)
        self._take(self._heads[has_axis] @ [[0.88, 0.12], [0.12, 0.88]], width=15)
        for x0, y0, x1, y1 in boxes[~has_axis].clip(0).astype(int):
            self._taken[y0:y1, x0:x1] = 255

    @property
    def traced(self) -> np.ndarray:
        return np.isfinite(self._lines[..., 0])

    def join_points(self, spores: np.ndarray, ends: np.ndarray) -> None:
        heads, tails = self._heads[spores, ends], self._tails[spores, ends]
        lines = search_courses(self._grey, heads, tails, self._unit)
        self._accept(spores, ends, centre(self._grey, lines, self._unit))

    def complete(self, spores: np.ndarray, ends: np.ndarray) -> None:
        """Walk on from the Tails of traced tubes, and out from the other Heads."""
        if not self.traced.any():
            return
        lines, known = self._lines[spores, ends], self.traced[spores, ends]
        heads, typical = self._heads[spores, ends], middle(self._profiles[self.traced], axis=0)
        profiles = np.where(known[:, None], self._profiles[spores, ends], typical)
        outward = heads - self._heads[spores, 1 - ends]
        onward = np.sign(np.where(known, lines[:, -1] - lines[:, -3], outward))
        starts = np.where(known, lines[:, -1], heads) + np.where(known, 1, 3) * self._unit * onward
        headings = onward[:, None] * np.exp(1j * np.where(known, 0.6, 1)[:, None] * _TURNS)
        walks = self._follower(profiles).best_walks(np.arange(len(lines)), starts, headings)
        long_enough = walks.steps >= np.where(known, 1, _LEAST_NEW_STEPS)
        grown = np.flatnonzero(long_enough & (walks.scores >= 0.65 * walks.steps))
        for row in grown.tolist():
            so_far = lines[row] if known[row] else heads[row]
            lines[row] = respaced(np.append(so_far, walks.path(row)[1:]))
        if len(grown):
            self._accept(spores[grown], ends[grown], lines[grown])

    def with_branches(self, spores: np.ndarray, ends: np.ndarray) -> np.ndarray:
        lines = self._lines[spores, ends]
        branches = find_branches(self._follower(self._profiles[spores, ends]), lines)
        return np.concatenate([lines[:, None], branches], axis=1)

    def _follower(self, profiles: np.ndarray) -> Follower:
        return Follower(self._grey, self._taken, profiles, self._unit)

    def _accept(self, spores: np.ndarray, ends: np.ndarray, lines: np.ndarray) -> None:
        """Centre the lines, and keep those that lie on a tube all along."""
        lines = centre(self._grey, lines, self._unit)
        strips = across(self._grey, lines, self._unit * normals(lines), HALF_WIDTH)
        heads = self._heads[spores]
        # A Tail that was given to the wrong Head draws a line through the body.
        clearance = abs(lines - heads.mean(axis=1, keepdims=True)).min(axis=1)
        good = is_unbroken(strips, lengths(lines) / self._unit) & (clearance > lengths(heads) / 4)
        self._lines[spores[good], ends[good]] = lines[good]
        self._profiles[spores[good], ends[good]] = middle(strips[good, 2:-2], axis=1)
        self._take(lines[good, ::2], width=1.4)

    def _take(self, lines: np.ndarray, width: float) -> None:
        pixels = np.stack([lines.real, lines.imag], axis=-1).round().astype(np.int32)
        cv2.polylines(self._taken, list(pixels), False, 255, max(1, round(width * self._unit)))
