"""The report's section on a time-lapse."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from mmspore.errors import UserError
from mmspore.records.geometry import box_sizes
from mmspore.visualization.track_pictures import plot_growth, track_tile

from .pages import Page
from .pictures import encode_jpeg

if TYPE_CHECKING:
    from mmspore.pipeline.time_lapse import TimeLapse, TimeLapseRun
    from mmspore.pipeline.time_series import TimeSeries

_MOST_PLOTS = 24
_STRIP_SERIES, _STRIPS, _STRIP_FRAMES, _TILE_SIDE = 3, 9, 7, 150
_REACH = 3.5  # bodies to each side


def time_lapse_context(page: Page, result: "TimeLapse") -> dict[str, Any]:
    run, grouping = result.run, result.grouping
    title_of = dict(zip(grouping.sheet["image"], grouping.titles(grouping.sheet), strict=True))
    treatments: dict[str, list] = {}
    for one in run.series:
        if np.isfinite(
            (histories := run.followed(one).histories).growth_rates[histories.counted]
        ).any():
            treatments.setdefault(title_of[one.frames[0]], []).append(histories)
    units = result.treatments["length_unit"][0], run.timetable.unit
    plots = [
        page.add_plot(plot_growth(series, title, *units), f"tube length by time {title}")
        for title, series in list(treatments.items())[: _MOST_PLOTS if units[0] else 0]
    ]
    summary = result.tracks.groupby("series", sort=False).agg(
        tracks=("track", "size"),
        counted=("counted", "sum"),
        germinated=("germinated", "sum"),
        lost=("lost_time", "count"),
        overgrown=("overgrown_time", "count"),
        growth_rate=("growth_rate", "median"),
        growth_unit=("growth_unit", "first"),
    )
    summary["drift"] = {s.name: np.hypot(*run.followed(s).drift.T).max() for s in run.series}
    shown = run.series[:: -(-len(run.series) // _STRIP_SERIES)]
    return dict(
        series=summary.reset_index().to_dict("records"),
        plots=plots,
        more_plots=len(treatments) > len(plots) > 0,
        strips=[strip for one in shown for strip in strips(run, one, _STRIPS // len(shown))],
    )


def strips(run: "TimeLapseRun", series: "TimeSeries", count: int) -> list[dict[str, Any]]:
    """Of `count` spores taken at random, each as a row of frames."""
    histories = run.followed(series).histories
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(histories.counted))[:count])
    usable = np.flatnonzero(histories.usable)
    # Closer together at first, which is when spores germinate.
    places = np.linspace(0, 1, _STRIP_FRAMES) ** 1.7 * (len(usable) - 1)
    frames, tiles, reach = (
        usable[np.unique(places.round().astype(int))] if len(rows) else [],
        [],
        0.0,
    )
    with suppress(UserError):  # Labels can be counted without their image.
        for frame in frames:
            field, image = run.field(series.frames[frame]), run.source.read(series.frames[frame])
            reach = reach or _REACH * float(np.median(box_sizes(field.objects.boxes).max(axis=1)))
            calls = histories.first[rows] <= frame
            tiles.append(
                [
                    track_tile(image, field, row + 1, call, reach, _TILE_SIDE)
                    for row, call in zip(rows, calls, strict=True)
                ]
            )
    times = series.times[frames[: len(tiles)]].tolist()
    return [
        dict(series=series.name, track=row + 1, times=times, jpeg=encode_jpeg(np.hstack(strip)))
        for row, strip in zip(rows, zip(*tiles, strict=True), strict=False)
    ]
