"""Walking along a tube, step by step, for as long as the image keeps that tube's cross-section.

Points and distances are as in `strips`. A heading is a complex number of size 1.
"""

from typing import NamedTuple

import numpy as np

from .strips import HALF_WIDTH, across, sample

# Short steps find a stub and settle the heading; longer ones then save time.
_STEPS = (1.5, *[3.0] * 3, *[4.0] * 3, *[5.0] * 28)
_SWAY = 3  # how far to either side a step looks
_SHIFTS = np.arange(-_SWAY, _SWAY + 1, dtype=np.float32)
_LEAST_LIKENESS = 0.68
# As shares of the tube's contrast: the faintest that can be the tube, or anything at all.
_FAINTEST_TUBE, _FAINTEST_THING = 0.4, 0.45
_CROSSING_STEPS = 3  # for which a fork or a crossing may hide the cross-section
_STEERING = 0.35
_TIP = 1  # a rounded tip stops looking like a tube this far before it ends


class Walks(NamedTuple):
    # (W, P) points; the first `steps` + 1 of a row are its path, up to the tip.
    paths: np.ndarray
    steps: np.ndarray
    # The sum of the steps' likeness to the tube, each at most 1.
    scores: np.ndarray
    # Whether the walk ran into something else, and not into the open.
    blocked: np.ndarray

    def path(self, row: int) -> np.ndarray:
        return self.paths[row, : self.steps[row] + 1]


class Follower:
    """Follows tubes that have the (T, 2 * HALF_WIDTH + 1) cross-sections `profiles`.

    It may cross what the mask `taken` holds, but not follow it.
    """

    def __init__(
        self, grey: np.ndarray, taken: np.ndarray, profiles: np.ndarray, unit: float
    ) -> None:
        self.grey, self.taken, self.unit = grey, taken, unit
        offsets, edges = np.arange(-HALF_WIDTH, HALF_WIDTH + 1), np.diff(profiles) ** 2
        self.half_widths = edges @ abs(offsets[1:] - 0.5) / (edges.sum(axis=1) + 1e-6)
        self.contrasts = np.ptp(profiles, axis=1)
        # Only the tube and its rim are compared, so that a neighbour does not end a walk.
        window = (self.half_widths[:, None] + 4 - abs(offsets)).clip(0, 1)
        window /= window.sum(axis=1, keepdims=True)
        shape = profiles - (window * profiles).sum(axis=1, keepdims=True)
        self._spreads = np.sqrt((window * shape**2).sum(axis=1)) + 1e-3
        kernels = np.stack([window * shape / self._spreads[:, None], window], axis=1)
        self._kernels = np.zeros((len(profiles), 2, len(_SHIFTS), len(offsets) + 2 * _SWAY), "f")
        for shift in range(len(_SHIFTS)):
            self._kernels[:, :, shift, shift : shift + len(offsets)] = kernels

    def match(
        self, tubes: np.ndarray, points: np.ndarray, headings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each point: the correlation with its tube's cross-section, or 0 if it is too faint;
        how far to the side that lies; and whether there is anything at all.
        """
        values = across(self.grey, points, 1j * self.unit * headings, HALF_WIDTH + _SWAY)[..., None]
        kernels, spreads = self._kernels[tubes], self._spreads[tubes]
        products, means = (kernels @ values[:, None]).T[0].swapaxes(0, 1)
        best = np.maximum(products.max(axis=0), 1e-6)
        votes = np.maximum(products / best, 0.1) ** 8
        votes /= votes.sum(axis=0)
        variances = (kernels[:, 1] @ values**2).T[0] - means**2
        seen = np.sqrt(abs(variances * votes).sum(axis=0) + 1e-3)
        likeness = (best > _FAINTEST_TUBE * spreads) * best / seen
        return likeness, _SHIFTS @ votes, seen > _FAINTEST_THING * spreads

    def best_walks(self, tubes: np.ndarray, points: np.ndarray, headings: np.ndarray) -> Walks:
        """The best walk from each point, among its row of `headings`."""
        count, tries = headings.shape
        walks = self._walk(tubes.repeat(tries), points.repeat(tries), headings.ravel())
        merit = (walks.scores - 0.5 * walks.steps).reshape(count, tries)
        best = merit.argmax(axis=1) + tries * np.arange(count)
        return Walks(*(values[best] for values in walks))

    def _walk(self, tubes: np.ndarray, points: np.ndarray, headings: np.ndarray) -> Walks:
        paths = np.empty((len(points), len(_STEPS) + 1), complex)
        steps, scores = np.zeros(len(points), int), np.zeros(len(points))
        blocked, alive = np.zeros(len(points), bool), np.arange(len(points))
        paths[:, 0], (height, width) = points, self.grey.shape
        for step, stride in enumerate(_STEPS, 1):
            if not len(alive):
                break
            points = points + stride * self.unit * headings
            likeness, shift, is_busy = self.match(tubes[alive], points, headings)
            x, y = points.real, points.imag
            in_view = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)) >= 0
            on_tube = in_view & (likeness > _LEAST_LIKENESS) & (sample(self.taken, points) == 0)
            shift *= on_tube
            aside = 0.7j * self.unit * shift * headings
            paths[alive, step] = points = points + aside
            if step == 1:
                paths[:, 0] += aside
            else:
                headings = headings * np.exp(1j * _STEERING / stride * shift)
            steps[alive[on_tube]] = step
            scores[alive] += likeness * on_tube
            last = steps[alive]
            blocked[alive] = is_lost = step - last > np.where(last, _CROSSING_STEPS, 1)
            goes_on = in_view & is_busy & ~is_lost
            alive, points, headings = alive[goes_on], points[goes_on], headings[goes_on]
        rows = np.flatnonzero(steps)
        last_move = paths[rows, steps[rows]] - paths[rows, steps[rows] - 1]
        # On average the likeness ends halfway through the step that failed.
        beyond = _TIP + np.take(_STEPS, steps[rows], mode="clip") / 2
        paths[rows, steps[rows]] += beyond * self.unit * np.sign(last_move)
        return Walks(paths, steps, scores, blocked)
