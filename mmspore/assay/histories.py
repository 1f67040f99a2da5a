"""What became of each spore of a time-lapse: when it germinated, and how fast its tubes grew."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mmspore.records import NO_TRACK, Field
from mmspore.records.geometry import box_centres, box_sizes

from .spores import Spores
from .tally import Tally

# In wrong calls of "germinated": the cost of a frame that misses a tube, and of any run of such
# frames, since a tube may burst or dive out of focus for good. Three sightings so settle it.
_MISS, _MISSES = 1.1, 2.5
_PERSONS_WEIGHT = 100
# In body lengths: the shortest tube that makes a spore germinated.
_SHORTEST = 0.1
_DATING_FRAMES = 6
# A length that is not this much above the one before is the same length.
_LEAST_GAIN = 0.002


def first_germinated(calls: np.ndarray, sure: np.ndarray | None = None) -> np.ndarray:
    """(T,) the frame from which each spore is germinated, or F if none.

    `calls` is (T, F): 1, 0, or NaN where it was not seen. A germinated spore stays so, so this is
    the step that fits them best. Those in the mask `sure` are a person's, and prevail.
    """
    weights = np.where(False if sure is None else sure, _PERSONS_WEIGHT, np.ones(calls.shape))
    before = np.pad(((calls == 1) * weights).cumsum(axis=1), ((0, 0), (1, 0)))
    after = np.zeros_like(before)
    settled, run = np.zeros((2, len(calls)))
    for frame in reversed(range(calls.shape[1])):
        seen, missed = calls[:, frame] == 1, calls[:, frame] == 0
        settled += seen * run.clip(max=_MISSES) + missed * (weights[:, frame] - 1)
        run = ~seen * (run + missed * _MISS)
        after[:, frame] = np.where(seen, settled, np.inf)
    return (before + after).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class Histories:
    """Row i is track i + 1. Times are in the run's unit, and lengths in the images'."""

    # (F,)
    times: np.ndarray
    # (T, F) masks: whether the spore was seen, and whether other spores' tubes lay where it was.
    seen: np.ndarray
    covered: np.ndarray
    # (F,) whether a frame could be judged at all.
    usable: np.ndarray
    # (T,) the frame from which it is germinated, or F.
    first: np.ndarray
    # (T, F) of all its tubes. NaN where they were not measured whole.
    lengths: np.ndarray
    # (T, 2) its centre in the first frame, in px.
    places: np.ndarray
    # (T,) whether it enters the rates.
    counted: np.ndarray

    @classmethod
    def of(
        cls,
        frames: Sequence[tuple[Field, Spores] | None],
        times: np.ndarray,
        drift: np.ndarray,
        any_tube: bool = True,
    ) -> Self:
        """From followed frames, None where one failed, and how far each has drifted: (F, 2).

        Where `any_tube` makes a spore germinated, its growth dates one that was too short to see.
        """
        usable = {f: pair for f, pair in enumerate(frames) if pair and not pair[1].skipped}
        count = max((int(_tracks(field).max(initial=0)) for field, _ in usable.values()), default=0)
        calls, lengths, bodies = np.full((3, count, len(frames)), np.nan)
        sure, covered = np.zeros((2, count, len(frames)), bool)
        boxes, last_boxes = np.full((2, count, 4), np.nan)
        counted, places = np.zeros(count, bool), np.zeros((count, 2))
        for frame, (field, spores) in usable.items():
            objects, own = field.objects, _tracks(field) != NO_TRACK
            rows, shift = _tracks(field)[own] - 1, np.tile(drift[frame], 2)
            calls[rows, frame] = spores.germinated[own]
            sure[rows, frame] = False if objects.by_person is None else objects.by_person[own]
            whole = (spores.traced_tube_length > 0) & ~spores.flags["cut_tube"]
            lengths[rows, frame] = np.where(whole, spores.traced_tube_length, np.nan)[own]
            bodies[rows, frame] = spores.body_length[own]
            last_boxes[rows] = objects.boxes[own] - shift
            new = np.isnan(boxes[rows, 0])
            boxes[rows[new]], counted[rows[new]] = last_boxes[rows[new]], spores.counted[own][new]
            places[rows[new]] = box_centres(objects.boxes[own][new])
            # Whether drift takes a spore out of view has nothing to do with its germinating, so
            # leaving such spores out from the start biases no rate. Their later loss would.
            centres = box_centres(boxes + shift)
            counted &= ~((centres < 0) | (centres > [field.width, field.height])).any(axis=1)
            on_tubes = objects.tubes.lines.points if objects.tubes else np.empty((0, 2))
            for row in np.flatnonzero(np.isnan(calls[:, frame])):
                gaps = abs(on_tubes - box_centres(last_boxes[row] + shift))
                covered[row, frame] = (gaps < box_sizes(last_boxes[row]) / 2).all(axis=1).any()
        first = first_germinated(calls, sure)
        lengths[np.arange(len(frames)) < first[:, None]] = np.nan
        for row in np.flatnonzero(np.isfinite(lengths).any(axis=1) & any_tube):
            onset = _onset(times, lengths[row], _SHORTEST * np.fmax.reduce(bodies[row]))
            denied = times[sure[row] & (calls[row] == 0)].max(initial=-np.inf)
            first[row] = min(first[row], np.searchsorted(times, max(onset, denied), side="right"))
        is_usable = np.isin(np.arange(len(frames)), list(usable))
        return cls(times, ~np.isnan(calls), covered, is_usable, first, lengths, places, counted)

    @cached_property
    def last(self) -> np.ndarray:
        """(T,) the last frame in which each was seen."""
        return np.where(self.seen, np.arange(len(self.times)), -1).max(axis=1)

    @property
    def germinated(self) -> np.ndarray:
        return self.first < len(self.times)

    def counts(self, frame: int) -> tuple[int, int]:
        """The spores whose state is known at a frame, and how many of them have germinated."""
        known = self.counted & (self.germinated | (self.last >= frame))
        return int(known.sum()), int((self.counted & (self.first <= frame)).sum())

    @cached_property
    def intervals(self) -> np.ndarray:
        """(T, 2) the last time that each was seen ungerminated (else 0), and the next (else ∞)."""
        dormant = self.seen & (np.arange(len(self.times)) < self.first[:, None])
        since = np.where(dormant, self.times, 0).max(axis=1)
        return np.column_stack([since, np.r_[self.times, np.inf][self.first]])

    @cached_property
    def growth_rates(self) -> np.ndarray:
        """(T,) the median slope of length between two times, while the tubes were growing.

        Tubes do not shrink, so frames in which they were traced only in part are passed over.
        """
        rates = np.full(len(self.first), np.nan)
        for row, lengths in enumerate(self.lengths):
            frames = _longest_rise(lengths)
            if len(frames) > 1:
                rates[row] = _median_slope(self.times[frames], lengths[frames])
            elif np.isfinite(lengths).sum() > 1:
                rates[row] = 0
        return rates

    def table(self) -> pd.DataFrame:
        """The columns of tracks.csv that come from the series itself."""
        frames, rows = len(self.times), np.arange(len(self.first))
        later = self.usable & (np.arange(frames) > self.last[:, None])
        gone, lost = later.argmax(axis=1), later.any(axis=1)
        overgrown = lost & self.covered[rows, gone]
        since, by = np.where(self.germinated, self.intervals.T, np.nan)
        return pd.DataFrame(
            {
                "track": rows + 1,
                "germinated": self.germinated.astype(int),
                "germination_time": by,
                "growth_rate": self.growth_rates,
                "lost_time": np.where(lost & ~overgrown, self.times[gone], np.nan),
                "overgrown_time": np.where(overgrown, self.times[gone], np.nan),
                "germinated_after": np.where(self.first > self.seen.argmax(axis=1), since, np.nan),
                "frames_seen": self.seen.sum(axis=1),
                "counted": self.counted.astype(int),
                "x": self.places[:, 0].round(1),
                "y": self.places[:, 1].round(1),
            }
        )

    def judged(self, frame: int, field: Field, spores: Spores) -> Spores:
        """A frame's spores, called and counted as their whole histories say."""
        tracks = _tracks(field)
        own = tracks != NO_TRACK
        counted, germinated = spores.counted & own, spores.germinated.copy()
        if not spores.skipped:
            counted[own] &= self.counted[tracks[own] - 1]
            germinated[own] = self.first[tracks[own] - 1] <= frame
        parts = {each.name: getattr(spores, each.name) for each in fields(spores)}
        flags = spores.flags | {"not_followed": ~own}
        parts |= dict(counted=counted, germinated=germinated, flags=flags)
        return _FollowedSpores(**parts, counts=self.counts(frame))


@dataclass(frozen=True, eq=False)
class _FollowedSpores(Spores):
    counts: tuple[int, int]

    def tally(self) -> Tally:
        """A spore that this frame does not show still counts, where its state is known."""
        return replace(super().tally(), spores=self.counts[0], germinated=self.counts[1])


def _onset(times: np.ndarray, lengths: np.ndarray, shortest: float) -> float:
    """When a tube was `shortest`, by its first few lengths. Infinite unless they tell."""
    frames = _longest_rise(lengths)[:_DATING_FRAMES]
    # A tube that has not doubled may be debris, or a neighbour's.
    if len(frames) < 3 or not lengths[frames[-1]] > 2 * lengths[frames[0]] - 2 * shortest:
        return np.inf
    slope = _median_slope(times[frames], lengths[frames])
    onset = np.median(times[frames] - (lengths[frames] - shortest) / slope)
    # A line that leads back past the first frame is not how this tube began.
    return float(onset) if onset >= times[0] else np.inf


def _median_slope(times: np.ndarray, lengths: np.ndarray) -> float:
    early, late = np.triu_indices(len(times), 1)
    return float(np.median((lengths[late] - lengths[early]) / (times[late] - times[early])))


def _longest_rise(values: np.ndarray) -> np.ndarray:
    """The places of the most values that keep rising, NaN aside."""
    ends: list[float] = []
    runs: list[list[int]] = []
    for place in np.flatnonzero(np.isfinite(values)).tolist():
        size = bisect_left(ends, values[place] * (1 - _LEAST_GAIN))
        ends[size : size + 1] = [values[place]]
        runs[size : size + 1] = [[*(runs[size - 1] if size else ()), place]]
    return np.array(runs[-1] if runs else (), int)


def _tracks(field: Field) -> np.ndarray:
    assert field.objects.tracks is not None
    return field.objects.tracks
