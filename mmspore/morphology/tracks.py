"""Which spore is which from frame to frame, on a stage that drifts.

Distances are in bodies. Places are those of the first frame: the drift is taken out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mmspore.records import Objects
from mmspore.records.geometry import box_areas, box_centres

_SAME_PLACE = 0.4
_FEWEST_JUDGED = 6
_DRIFT_SAMPLE, _DRIFT_TRIALS = 60, 8
# How far a spore can get in one frame. A tube that is stuck to the slide pushes its own body away.
_REACH, _PUSHED_REACH = 1.5, 3.0
# After this many frames unseen, a spore is only looked for where it was.
_PATIENCE = 2
# Added for a spore that would have lost its tube, and for each doubling of its size.
_TUBE_GONE, _RESIZED = 0.5, 1.5


@dataclass(frozen=True, eq=False)
class Links:
    # For each frame, (N,) the track of each of its objects, counted from 0 as they first appear.
    tracks: list[np.ndarray]
    # (F, 2) how far the scene has moved since the first frame, in px.
    drift: np.ndarray
    # A typical body's size in px.
    body: float
    # The usual share of a frame's spores that lie where they lay in the frame before.
    steadiness: float


def link_frames(frames: Sequence[Objects], germinated: Sequence[np.ndarray]) -> Links:
    """`germinated` has each frame's (N,) mask. Spores that arrive later get tracks too."""
    sizes = [np.sqrt(box_areas(objects.boxes)).clip(min=1) for objects in frames]
    body = next((float(np.median(each)) for each in sizes if len(each)), 1.0)
    drift, tracks, steady = np.zeros((len(frames), 2)), [], []
    known = _Known(*(np.zeros(shape) for shape in ((0, 2), (0, 2), 0, 0, 0)))
    for frame, objects in enumerate(frames):
        places = box_centres(objects.boxes) / body - drift[frame - 1]
        shift = find_shift(known.place[known.unseen <= _PATIENCE], places)
        drift[frame] = drift[frame - 1] + shift
        if len(before := known.place[known.unseen == 0]) >= _FEWEST_JUDGED and len(places):
            moves = KDTree(places - shift).query(before)[0]
            steady.append((moves < _SAME_PLACE).sum() / min(len(before), len(places)))
        seen = objects.moved(lambda points, by=drift[frame]: points / body - by)  # type: ignore[misc]
        tracks.append(known.take(seen, germinated[frame]))
    return Links(tracks, drift * body, body, float(np.median(steady or [1])))


def find_shift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(2,) the shift that lays most of (N, 2) places on others; none, unless it does better.

    Spores are a surer guide than pixels, since dust on the camera stays where it is.
    """
    if not (len(before) and len(after)):
        return np.zeros(2)
    sample = before[:: -(-len(before) // _DRIFT_SAMPLE)]
    shifts = (after[None] - sample[:, None]).reshape(-1, 2)
    votes = KDTree(shifts).query_ball_point(shifts, _SAME_PLACE, return_length=True)
    likeliest = np.lexsort((np.linalg.norm(shifts, axis=1), -votes))[:_DRIFT_TRIALS]
    nearest, best, most = KDTree(after), np.zeros(2), 0.0
    for shift in (np.zeros(2), *shifts[likeliest]):
        distances, found = nearest.query(before + shift)
        # One pair fits any shift, so a far one needs more.
        fit = np.exp(-(distances**2)).sum() - min(np.linalg.norm(shift) / _PUSHED_REACH, 1.5)
        if fit > most and (close := distances < 2 * _SAME_PLACE).any():
            best, most = np.median(after[found[close]] - before[close], axis=0), fit
    return best


@dataclass
class _Known:
    """Every track as it was last seen."""

    place: np.ndarray
    velocity: np.ndarray
    log_size: np.ndarray
    germinated: np.ndarray
    unseen: np.ndarray

    def take(self, objects: Objects, germinated: np.ndarray) -> np.ndarray:
        """(N,) the tracks of the next frame's objects."""
        places, tracks = box_centres(objects.boxes), np.full(len(objects), -1)
        log_sizes = np.log2(box_areas(objects.boxes).clip(min=1e-6)) / 2
        resized = abs(self.log_size[:, None] - log_sizes) * _RESIZED
        # A box that holds its tube grows with it.
        resized[:, germinated] = resized[:, germinated].clip(max=_SAME_PLACE)
        costs = self._distances(objects) + resized
        costs += _TUBE_GONE * np.outer(self.germinated, ~germinated)
        reach = np.where(np.add.outer(self.germinated, germinated), _PUSHED_REACH, _REACH)
        reach[self.unseen > _PATIENCE] = 2 * _SAME_PLACE
        # Pairs past their reach cost as much as none, so they do not sway the others.
        costs = np.where(costs < reach, costs + self.unseen.clip(max=3)[:, None] / 10, np.inf)
        rows, columns = linear_sum_assignment(costs.clip(max=_PUSHED_REACH + 0.5))
        rows, columns = (each[np.isfinite(costs[rows, columns])] for each in (rows, columns))
        tracks[columns] = rows
        self.velocity[rows] = (places[columns] - self.place[rows]) / (1 + self.unseen[rows, None])
        arrived = int((tracks < 0).sum())
        tracks[tracks < 0] = len(self.place) + np.arange(arrived)
        for name, values in vars(self).items():
            setattr(self, name, np.concatenate([values, np.zeros((arrived, *values.shape[1:]))]))
        self.unseen += 1
        self.place[tracks], self.log_size[tracks] = places, log_sizes
        self.germinated[tracks], self.unseen[tracks] = germinated, 0
        return tracks

    def _distances(self, objects: Objects) -> np.ndarray:
        """(tracks, N) from where each track was, or would be if it had moved on."""
        places = box_centres(objects.boxes)
        direct = cdist(self.place, places)
        onward = self.place + self.velocity * (self.unseen < _PATIENCE)[:, None]
        distances = np.minimum(direct, cdist(onward, places) + _SAME_PLACE / 2)
        # A body that was pushed away has left its tube where it lay.
        for track, found in np.argwhere((direct > _SAME_PLACE) & (direct < 2 * _PUSHED_REACH)):
            if objects.tubes is not None and (tree := objects.tubes[int(found)]):
                to_tube = min(_distance_to(line, self.place[track]) for line, _ in tree)
                by_tube = _SAME_PLACE + to_tube + direct[track, found] / 4
                distances[track, found] = min(distances[track, found], by_tube)
        return distances


def _distance_to(line: np.ndarray, place: np.ndarray) -> float:
    steps, offsets = np.diff(line, axis=0), place - line[:-1]
    along = ((offsets * steps).sum(axis=1) / (steps**2).sum(axis=1).clip(min=1e-12)).clip(0, 1)
    return float(np.linalg.norm(offsets - along[:, None] * steps, axis=1).min())
