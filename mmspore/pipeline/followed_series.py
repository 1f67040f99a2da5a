"""A series' frames once its spores have been followed, by way of the store's stage `followed`."""

import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mmspore.assay.counting import Counting
from mmspore.assay.histories import Histories
from mmspore.errors import UserError
from mmspore.io.results.store import Record, Store, digest
from mmspore.morphology.time_lapse import follow_spores
from mmspore.records import NO_TRACK, Field

from .time_series import TimeSeries

# Unrelated fields have about a tenth of their spores in the same places.
_LEAST_STEADY = 0.3


class FollowedSeries:
    """Only the spores' histories stay in memory, so a plate of long series fits.

    `single` gives a frame's field as it was measured alone, or None if it failed, and `key_of`
    what that stands for.
    """

    def __init__(
        self,
        series: TimeSeries,
        single: Callable[[str], Field | None],
        key_of: Callable[[str], str],
        counting: Counting,
        store: Store,
    ) -> None:
        self.series, self._counting, self._store = series, counting, store
        self._lock = threading.Lock()
        fields = {name: single(name) for name in series.frames}
        usable = {n: f for n, f in fields.items() if f and not counting(f).skipped}
        self.key = digest(counting.germinated, counting.ignored, *map(key_of, usable))
        self._usable = list(usable)
        self._single = single
        self._fresh: dict[str, Record] = {}
        followed = [field and self.over(field) for field in fields.values()]
        self._fresh = {}
        drift = [(f.notes["drift_x"], f.notes["drift_y"]) if f else (0, 0) for f in followed]
        self.drift = np.array(drift)
        counted = [(field, counting(field)) if field else None for field in followed]
        self.histories = Histories.of(counted, series.times, self.drift, not counting.rule.min_tube)

    def over(self, field: Field) -> Field:
        """A frame's field with its tracks, and its calls and tubes as the series has them."""
        if field.name in self._usable:
            key = digest(self.key, field.name)
            *_, objects, drift = self._store.record("followed", key, lambda: self._made(field.name))
        else:
            objects = replace(field.objects, tracks=np.full(len(field.objects), NO_TRACK))
            drift = dict(drift_x=0.0, drift_y=0.0)
        notes = {**field.notes, **drift, "frame": self.series.frames.index(field.name)}
        return replace(field, objects=objects, notes=notes)

    def _made(self, name: str) -> Record:
        with self._lock:
            if not self._fresh:
                self._fresh = self._follow()
            return self._fresh[name]

    def _follow(self) -> dict[str, Record]:
        fields = [field for name in self._usable if (field := self._single(name))]
        followed = follow_spores(fields, self._counting.germinated or (), self._counting.ignored)
        if followed.steadiness < _LEAST_STEADY:
            raise UserError(
                f"--time-lapse: the images of {self.series.name} do not show the same spores. Put "
                "the frames of each field in a folder of their own."
            )
        return {
            field.name: Record(field.width, field.height, objects, dict(drift_x=x, drift_y=y))
            for field, objects, (x, y) in zip(fields, followed.frames, followed.drift, strict=True)
        }
