"""Fields and figures as the plain data that the page draws."""

import math
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mmspore.assay.spores import Spores
from mmspore.assay.stem_tables import bundle_rows
from mmspore.assay.stems import measure_section, stem_part
from mmspore.pipeline.edits import Edits
from mmspore.pipeline.germination import GerminationRun
from mmspore.pipeline.stored_runs import StoredRun
from mmspore.records import Field, in_classes
from mmspore.records.classes import are_spores
from mmspore.visualization.overlays import BLUE, GREY, ORANGE
from mmspore.visualization.spore_pictures import most_doubtful
from mmspore.visualization.stem_pictures import PART_COLOURS, PART_NAMES

# What `recount` gives beside a field: its spores, or its table of bundles.
Measured: TypeAlias = Spores | pd.DataFrame
_DOUBTS_AN_IMAGE = 30
_FLAGS = {
    "edge": "Cut by the edge, so not counted",
    "short_tube": "Its tube is too short for your rule",
    "not_followed": "Not followed from the first frame, so not counted",
    "cut_tube": "Its tube leaves the picture",
    "missing_points": "Its tube is not measured",
}


def classes_of(run: StoredRun) -> list[dict[str, Any]]:
    """Each class's name for people, its colour, and for spores what it means."""
    classes = run.source.classes
    if not isinstance(run, GerminationRun):
        parts = map(stem_part, classes)
        return [
            dict(name=PART_NAMES.get(part, name).capitalize(), colour=PART_COLOURS.get(part, GREY))
            for name, part in zip(classes, parts, strict=True)
        ]
    germinated = run.source.germinated
    meanings = np.where(in_classes(classes, germinated), "germinated", "ungerminated").tolist()
    views = []
    for name, meaning, is_spore in zip(
        classes, meanings, are_spores(classes, run.counting.ignored), strict=True
    ):
        if germinated is None or not is_spore:
            views.append(dict(name=name, colour=BLUE if is_spore else GREY))
            continue
        plain, colour = (
            ("Germinated", ORANGE) if meaning == "germinated" else ("Not germinated", BLUE)
        )
        shown = plain if meanings.count(meaning) == 1 else f"{plain}: {name}"
        views.append(dict(name=shown, colour=colour, meaning=meaning))
    return views


def images_of(run: StoredRun) -> list[dict[str, Any]]:
    """In the order of the tables. Frames of one field share a `series`."""
    sheet, images = run.grouping.sheet, run.source.images
    groups = dict(zip(sheet["image"], run.grouping.titles(sheet), strict=True))
    series: dict[str, Any] = {name: f"{ref.path} {ref.series}" for name, ref in images.items()}
    if getattr(run.options, "time_lapse", False):
        series = {name: run.frames_with(name)[0] for name in images}
        groups = {
            f: groups.get(f, "")
            for n in dict.fromkeys(series[g] for g in groups)
            for f in run.frames_with(n)
        }
    elif "time" in sheet and len(set(series.values())) == len(series):
        # One file a frame: a replicate's nth field at each time.
        keys = [column for column in run.grouping.replicate if column != "time"]
        places = sheet.groupby([*keys, "time"], dropna=False).cumcount()
        series |= dict(
            zip(sheet["image"], sheet[keys].assign(_n=places).values.tolist(), strict=True)
        )
    numbers: dict[str, int] = {}
    return [
        dict(
            name=name,
            group=groups.get(name, ""),
            series=numbers.setdefault(str(series[name]), len(numbers)),
        )
        for name in dict.fromkeys([*groups, *images])
    ]


def row_of(measured: Measured, edits: Edits) -> dict[str, Any]:
    row: dict[str, Any] = dict(checked=edits.checked, edited=bool(len(edits.objects)))
    if not isinstance(measured, Spores):
        return row | dict(count=len(measured))
    tally = measured.tally()
    return row | dict(count=tally.spores, rate=_number(tally.rate))


def field_view(run: StoredRun, field: Field, only: int | None = None) -> dict[str, Any]:
    """`only` is the number of the one object to send."""
    objects, measured = field.objects, _measure(run, field)
    rows = np.arange(len(objects)) if only is None else np.flatnonzero(objects.numbers == only)
    numbers, views = objects.numbers, []
    for row in rows.tolist():
        view: dict[str, Any] = dict(
            id=int(numbers[row]), label=int(objects.labels[row]), box=_points(objects.boxes[row])
        )
        if objects.by_person is not None and objects.by_person[row]:
            view["own"] = True
        if objects.contours is not None and len(outline := objects.contours[row]):
            view["outline"] = _points(outline)
        if isinstance(measured, Spores):
            view |= _spore_view(field, measured, row)
        views.append(view)
    unit = run.counting.units[field.name] if isinstance(run, GerminationRun) else ""
    size = dict(width=field.width, height=field.height, unit=unit)
    return dict(name=field.name, objects=views, **size, **row_of(measured, run.edits(field.name)))


def doubts_of(field: Field, measured: Measured, threshold: float) -> list[dict[str, Any]]:
    """The objects that the model was least sure of, less those that a person has settled."""
    objects = field.objects
    if field.origin != "predicted":
        return []
    own = set() if objects.by_person is None else set(objects.numbers[objects.by_person].tolist())
    if isinstance(measured, Spores):
        spores = most_doubtful([(field, measured)], threshold, _DOUBTS_AN_IMAGE + len(own))
        found = [(spore.number, spore.margin) for spore in spores]
    else:
        rows = np.argsort(objects.scores)[:_DOUBTS_AN_IMAGE]
        found = list(
            zip(objects.numbers[rows].tolist(), objects.scores[rows] - threshold, strict=True)
        )
    return [dict(name=field.name, id=n, margin=float(m)) for n, m in found if n not in own]


def summary_of(run: StoredRun) -> dict[str, Any]:
    """The headline figures, and a line for each treatment or accession."""
    if not isinstance(run, GerminationRun):
        table = run.result().accessions
        groups = [
            dict(
                title=title, text=f"{row['small_bundles']:.1f} small, {row['big_bundles']:.1f} big"
            )
            for title, row in zip(run.grouping.titles(table), table.to_dict("records"), strict=True)
        ]
        return dict(curves=[], groups=groups)
    result = run.result()
    groups = []
    titles = run.grouping.titles(result.treatments)
    for title, row in zip(titles, result.treatments.to_dict("records"), strict=True):
        rate: dict[str, Any] = {
            key: _number(row[key]) for key in ("rate", "rate_lower", "rate_upper")
        }
        groups.append(dict(title=title, text=f"{row['spores'] or 0} spores", **rate))
    fits = [fit for each in result.dose_responses for fit in (*each.fits, *each.time_courses)]
    return dict(curves=[dict(title=fit.title, text=fit.summary) for fit in fits], groups=groups)


def _measure(run: StoredRun, field: Field) -> Measured:
    """Unlike `recount`, it leaves the run's tables to the thread that keeps them."""
    if isinstance(run, GerminationRun):
        return run.counting(field)
    return bundle_rows(field, measure_section(field, run.um_per_px[field.name]))


def _spore_view(field: Field, spores: Spores, row: int) -> dict[str, Any]:
    view: dict[str, Any] = dict(
        notes=[
            text
            for flag, text in _FLAGS.items()
            if flag in spores.flags and spores.flags[flag][row]
        ]
    )
    if not spores.counted[row]:
        view["uncounted"] = True
    lines = [] if field.objects.tubes is None else [line for line, _ in field.objects.tubes[row]]
    if not lines:
        ends = spores.points[row, [[0, 2], [1, 3]]]
        lines = [end for end in ends if np.isfinite(end).all() and (end[0] != end[1]).any()]
    if lines:
        length = spores.traced_tube_length[row]
        length = spores.tube_length[row] if math.isnan(length) else length
        view |= dict(tubes=[_points(line) for line in lines], length=_number(length))
    return view


def _points(points: np.ndarray) -> list[float]:
    return points.ravel().round(1).tolist()


def _number(value: Any) -> float | None:
    return None if pd.isna(value) else round(float(value), 2)
