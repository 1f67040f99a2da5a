"""The run of `germination --time-lapse`: each spore is followed, and counted once."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmspore.assay.counting import Counting
from mmspore.assay.curves import forced_curve
from mmspore.assay.dose_response import DoseResponse
from mmspore.assay.event_times import fit_time_courses
from mmspore.assay.grouping import Grouping
from mmspore.assay.growth import with_growth_rates
from mmspore.assay.histories import Histories
from mmspore.assay.pooling import pool_fields, without_clashes
from mmspore.assay.spores import Spores
from mmspore.assay.tally import Tally
from mmspore.errors import UserError
from mmspore.io.results.folder import STORE
from mmspore.io.results.store import Store, digest
from mmspore.records import Field

from .copies import find_copies
from .followed_series import FollowedSeries
from .germination import Germination, GerminationRun
from .options import GerminationOptions
from .sharding import Rank
from .sources import ImageError, Pixels
from .time_series import FRAMES, TimeSeries, find_series

log = logging.getLogger(__name__)

_TIME_COLUMNS = ["time", "time_unit"]


@dataclass(frozen=True, eq=False)
class TimeLapse(Germination):
    """`replicates`, `treatments` and `curves` are of one time, and `images` of every frame."""

    run: "TimeLapseRun"
    tracks: pd.DataFrame


@dataclass(frozen=True, eq=False)
class _TrackCounting(Counting):
    """Counts a followed frame by its spores' histories, and any other field as usual."""

    histories_of: Callable[[str], Histories] = field(kw_only=True)

    def __call__(self, field: Field) -> Spores:
        spores = super().__call__(field)
        if "frame" not in field.notes:
            return spores
        return self.histories_of(field.name).judged(int(field.notes["frame"]), field, spores)


class TimeLapseRun(GerminationRun):
    tables = (*GerminationRun.tables, "tracks")  # type: ignore[assignment]
    responses = (*GerminationRun.responses, "growth_rate")

    def __init__(self, options: GerminationOptions) -> None:
        super().__init__(options)
        forced_curve(options.curve)
        if self.source.germinated is None:
            raise UserError("--time-lapse needs a model, or labels, that tell germinated spores")
        if options.chamber_depth:
            raise UserError("--chamber-depth counts single fields: give it the first frames alone")
        self._asked_time = self.timetable.parse("--at", options.at) if options.at else None
        if self._asked_time is not None:
            for series in self.timetable.series:
                self._frame_at(series, self._asked_time)
        self._series_of = {name: one for one in self.timetable.series for name in one.frames}
        self._followed: dict[str, FollowedSeries] = {}
        self._followed_edits: dict[str, list[str]] = {}
        self._following, self._is_following = threading.RLock(), True
        self._single_counting, self._has_curves = self.counting, True
        settings = {each.name: getattr(self.counting, each.name) for each in fields(Counting)}
        self.counting = _TrackCounting(**settings, histories_of=self._histories_of)

    def field(self, name: str, pixels: Pixels | None = None) -> Field:
        single = super().field(name, pixels)
        return self.followed(self._series_of[name]).over(single) if self._is_following else single

    def followed(self, series: TimeSeries) -> FollowedSeries:
        with self._following:
            if series.name not in self._followed:
                store = Store(self.folder.path / STORE)
                key_of, counting = super()._key, self._single_counting
                self._followed[series.name] = FollowedSeries(
                    series, self._single, key_of, counting, store
                )
            return self._followed[series.name]

    def frames_with(self, name: str) -> list[str]:
        return self._series_of[name].frames

    def refresh(self, name: str) -> None:
        """An edit of one frame can change the whole series."""
        series = self._series_of[name]
        with self._following:
            stamps = list(map(self.edit_stamp, series.frames))
            if stamps != self._followed_edits.get(series.name):
                self._followed_edits[series.name] = stamps
                self._followed.pop(series.name, None)
                for frame in series.frames:
                    self._counts.pop(frame, None)

    def recount(self, name: str) -> tuple[Field, Spores]:
        self.refresh(name)
        return super().recount(name)

    @cached_property
    def copies(self) -> dict[str, str]:
        """A series is a copy if its first frame is."""
        sheet, firsts = self.grouping.sheet, [one.frames[0] for one in self.timetable.series]
        grouping = replace(self.grouping, sheet=sheet[sheet["image"].isin(firsts)])
        found = find_copies(self.source, grouping, self._is_persons)
        return {
            frame: self._series_of[kept].name
            for copy, kept in found.items()
            for frame in self._series_of[copy].frames
        }

    @property
    def series(self) -> list[TimeSeries]:
        return [one for one in self.timetable.series if one.frames[0] not in self.copies]

    @property
    def time(self) -> float:
        """That of the rates: the one asked for, or else the last that every series could show."""
        if self._asked_time is not None:
            return self._asked_time
        ends = (one.times[self.followed(one).histories.usable] for one in self.series)
        return min((float(times[-1]) for times in ends if len(times)), default=0)

    @property
    def time_words(self) -> str:
        unit = self.timetable.unit
        return f"frame {self.time:g}" if unit == FRAMES else f"{self.time:.4g} {unit}".rstrip()

    def result(self) -> TimeLapse:
        result, unit = super().result(), self.timetable.unit
        frames = {
            name: (one.name, time, unit, *self.followed(one).drift[frame].round(1))
            for one in self.series
            for frame, (name, time) in enumerate(zip(one.frames, one.times, strict=True))
        }
        columns = ["series", *_TIME_COLUMNS, "drift_x", "drift_y"]
        added = pd.DataFrame.from_dict(frames, "index", columns=columns)
        images = without_clashes(result.images, added).join(added, on="image")
        parts = {each.name: getattr(result, each.name) for each in fields(result)}
        return TimeLapse(**parts | dict(images=images), tracks=self._tracks())

    def record(self) -> dict[str, Any]:
        followed = dict(series=len(self.series), at=self.time_words, unit=self.timetable.unit)
        return super().record() | {"time_lapse": followed}

    def _with_frames(self, grouping: Grouping) -> Grouping:
        """A sheet's times are those of the frames, and do not tell treatments apart."""
        sheet = grouping.sheet
        treatment = [column for column in grouping.treatment if column not in _TIME_COLUMNS]
        timeless = sheet.drop(columns=_TIME_COLUMNS, errors="ignore")
        grouping = replace(grouping, sheet=timeless, treatment=treatment)
        apart = list(dict.fromkeys([*grouping.replicate, *sheet.columns.intersection(["well"])]))
        self.timetable = find_series(self.source.images, sheet, apart, self.options)
        return grouping

    def _visit(self, rank: Rank, finish: Callable[[Field, Pixels, str], None]) -> None:
        """No frame can be drawn before all of its series has been measured."""
        self._is_following, self._followed = False, {}
        try:
            super()._visit(rank, lambda *_: None)
        finally:
            self._is_following = True
        if not rank.number and not self.options.tables_only:
            super()._visit(rank, finish)

    def _key(self, name: str) -> str:
        if not self._is_following:
            return super()._key(name)
        return digest(self.followed(self._series_of[name]).key, super()._key(name))

    def _single(self, name: str) -> Field | None:
        try:
            return None if name in self.failed else super().field(name)
        except ImageError as error:
            self._fail(name, error)
            return None

    def _histories_of(self, name: str) -> Histories:
        return self.followed(self._series_of[name]).histories

    def _frame_at(self, series: TimeSeries, time: float) -> str:
        """The nearest, since a microscope's clock is never quite on the minute."""
        gaps = abs(series.times - time)
        if gaps.min() > np.diff(series.times).max() / 2:
            raise UserError(
                f"--at {self.options.at}: {series.name} runs from {series.times[0]:g} to "
                f"{series.times[-1]:g} {self.timetable.unit}"
            )
        return series.frames[int(gaps.argmin())]

    def _at_time(self) -> tuple[Grouping, dict[str, Histories]]:
        """The grouping of one frame of each series, and the series' histories by those frames."""
        time, sheet = self.time, self.grouping.sheet
        histories = {self._frame_at(one, time): self.followed(one).histories for one in self.series}
        rows = sheet[sheet["image"].isin(histories)].reset_index(drop=True)
        return replace(self.grouping, sheet=rows), histories

    def _pool(
        self, tallies: Mapping[str, Tally], length_unit: str | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        grouping, histories = self._at_time()
        pooled = pool_fields(grouping, tallies, length_unit)
        unit = length_unit and self._growth_unit(length_unit)
        replicates, treatments = with_growth_rates(*pooled, grouping, histories, unit)
        return replicates.assign(at=self.time_words), treatments.assign(at=self.time_words)

    def _fit(self, replicates: pd.DataFrame) -> tuple[DoseResponse, ...]:
        by_dose = super()._fit(replicates) if "dose" in replicates else ()
        by_dose = tuple(replace(e, curves=e.curves.assign(at=self.time_words)) for e in by_dose)
        return *by_dose, fit_time_courses(*self._at_time(), self.timetable.unit)

    def _growth_unit(self, length_unit: str) -> str:
        unit = self.timetable.unit
        return f"{length_unit}/{'frame' if unit == FRAMES else unit or 'time'}"

    def _tracks(self) -> pd.DataFrame:
        sheet, tables = self.grouping.sheet.set_index("image")[self.grouping.replicate], []
        for one in self.series:
            table, first = self.followed(one).histories.table(), one.frames[0]
            table.insert(0, "series", one.name)
            table["time_unit"] = self.timetable.unit
            table["growth_unit"] = self._growth_unit(self.counting.units[first])
            carried = sheet.loc[[first] * len(table)].reset_index(drop=True)
            tables.append(table.join(without_clashes(carried, table)))
        return pd.concat(tables, ignore_index=True)

    def _announce_flags(self, images: pd.DataFrame) -> None:
        tracks = self._tracks()
        log.info(
            "Followed %d spores in %d series: %d were lost, and %d overgrown. Rates are at %s.",
            len(tracks),
            len(self.series),
            tracks["lost_time"].count(),
            tracks["overgrown_time"].count(),
            self.time_words,
        )
