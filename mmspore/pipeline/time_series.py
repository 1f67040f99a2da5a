"""Which images are the frames of one series, in which order, and at what times."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmspore.assay.grouping import group_numbers
from mmspore.errors import UserError
from mmspore.io.images import image_info
from mmspore.io.tables.units import TIMES
from mmspore.records import ImageRef

from .frames import file_name
from .options import GerminationOptions

FRAMES = "frames"
_UNITS = {1: "s", 60: "min", 3600: "h", 86_400: "d"}
_LONGEST_IN_MINUTES = 3 * 3600  # s
# How far a file's usual interval may lie from one that was typed.
_ROUNDING = 0.1
_FRAME = re.compile(r"(.*)/t\d+")


@dataclass(frozen=True, eq=False)
class TimeSeries:
    name: str
    # Image names, in order.
    frames: list[str]
    times: np.ndarray


@dataclass(frozen=True, eq=False)
class Timetable:
    series: list[TimeSeries]
    # Of every time.
    unit: str

    def parse(self, option: str, text: str) -> float:
        """A time that the user typed, in this unit."""
        if self.unit == FRAMES:
            if text.strip().isdecimal():
                return float(text)
            raise UserError(f"{option} {text}: the frames have no times, so give --interval too")
        if self.unit not in TIMES:
            raise UserError(f"{option} {text}: give the sample sheet's times a unit, as 'time (h)'")
        amount, unit = _duration(option, text)
        return amount * TIMES[unit].size / TIMES[self.unit].size


def find_series(
    images: Mapping[str, ImageRef],
    sheet: pd.DataFrame,
    apart: list[str],
    options: GerminationOptions,
) -> Timetable:
    """`apart` are the sheet's columns whose values never share a series."""
    grouped = defaultdict(list)
    for name, number in zip(sheet["image"], group_numbers(sheet, apart), strict=True):
        grouped[_series_name(name, images[name]), number].append(name)
    uses, frames = Counter(name for name, _ in grouped), {}
    for (name, _), names in grouped.items():
        names.sort(key=_naturally)
        frames[name if uses[name] == 1 else names[0]] = _checked(names)
    times, unit = _times(frames, images, sheet.set_index("image"), options)
    series = []
    for name, names in frames.items():
        order = np.argsort(times[name], kind="stable")
        if not (np.diff(times[name][order]) > 0).all():
            raise UserError(f"{name}: two of its frames have the same time")
        series.append(TimeSeries(name, [names[frame] for frame in order], times[name][order]))
    table = Timetable(series, unit)
    if not options.start:
        return table
    start = table.parse("--start", options.start)
    return Timetable(
        [TimeSeries(s.name, s.frames, s.times - s.times[0] + start) for s in series], unit
    )


def _series_name(name: str, image: ImageRef) -> str:
    """A file's position that has times, or else a folder, or one position of its files."""
    file = file_name(name, image)
    if name != file and (found := _FRAME.fullmatch(name)):
        return found[1]
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), name[len(file) + 1 :]))


def _naturally(name: str) -> list[str | int]:
    """So that t2 comes before t10."""
    return [int(p) if n % 2 else p for n, p in enumerate(re.split(r"(\d+)", name.casefold()))]


def _checked(names: list[str]) -> list[str]:
    if len(names) < 2:
        raise UserError(
            f"--time-lapse: {names[0]} is the only frame of its series. A series is a folder of "
            "frames, a video, or a file with a time axis."
        )
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"( - copy| copy| \(copy\))?\.\w+$", "", name.casefold())
        if stems.setdefault(stem, name) != name:
            raise UserError(f"{stems[stem]} and {name} would be two frames. Keep only one of them.")
    return names


def _times(
    frames: Mapping[str, list[str]],
    images: Mapping[str, ImageRef],
    sheet: pd.DataFrame,
    options: GerminationOptions,
) -> tuple[dict[str, np.ndarray], str]:
    if "time" in sheet:
        if options.interval:
            raise UserError("give the frames' times by --interval or in the sample sheet, not both")
        unit = sheet["time_unit"].iloc[0] if "time_unit" in sheet else ""
        return {name: sheet["time"][own].to_numpy(float) for name, own in frames.items()}, unit
    stamps: dict[str, np.ndarray] = {}
    for name, own in () if options.ignore_file_calibration else frames.items():
        with suppress(UserError):  # Measuring the images will report it.
            seconds = np.array([image_info(images[frame]).seconds for frame in own], float)
            stamps |= {name: seconds} if np.isfinite(seconds).all() else {}
    places = {name: _places([images[frame] for frame in own]) for name, own in frames.items()}
    if options.interval:
        step, unit = _duration("--interval", options.interval)
        if not step:
            raise UserError(f"--interval {options.interval}: it must be above 0")
        for name, seconds in stamps.items():
            usual = np.median(np.diff(seconds) / np.diff(places[name])) / TIMES[unit].size
            if abs(usual / step - 1) > _ROUNDING:
                raise UserError(
                    f"{name} says that its frames are {usual:.3g} {unit} apart, not {step:g}.\n"
                    "Leave out --interval or, if the file is wrong, add --ignore-file-calibration."
                )
        # Positions are taken one after another, so one interval lines their frames up.
        return {name: step * places[name] for name in frames}, unit
    if not stamps:
        return places, FRAMES
    if untimed := [name for name in frames if name not in stamps]:
        raise UserError(f"{untimed[0]} does not say when its frames were taken. Give --interval.")
    size = 60 if max(seconds.max() for seconds in stamps.values()) <= _LONGEST_IN_MINUTES else 3600
    return {name: seconds / size for name, seconds in stamps.items()}, _UNITS[size]


def _places(refs: list[ImageRef]) -> np.ndarray:
    """Each frame's number from 0. A file knows it even where only some frames are labelled."""
    if len({ref.path for ref in refs}) > 1:
        return np.arange(len(refs), dtype=float)
    return np.array([ref.time + (ref.depth or 0) for ref in refs], float)


def _duration(option: str, text: str) -> tuple[float, str]:
    found = re.fullmatch(r"(\d*[.,]?\d+)\s*([a-z]+)", text.strip().casefold())
    if not found or found[2] not in TIMES:
        raise UserError(f"{option} {text}: give a time with its unit, such as 30s, 10min or 2h")
    return float(found[1].replace(",", ".")), _UNITS[int(TIMES[found[2]].size)]
