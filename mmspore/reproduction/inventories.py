"""The tables that describe data, and train nothing."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mmspore.io.labels.inventory import count_objects

from .data import Dataset
from .lines import Line, label_text
from .plans import Plan


def inventory(plan: Plan) -> tuple[list[Line], list[str]]:
    """The lines and notes of a table of one of the DATA_KINDS."""
    dataset = plan.dataset
    describe = dict(groups=_groups, subsets=_subsets, boxes=_boxes, realism=_realism)
    lines, notes = describe[plan.table.kind](dataset)
    split = "train" if plan.table.kind == "realism" else "all"
    for line in lines:
        line.facts = dict(data=dataset.describe(as_trained=bool(dataset.blending)), split=split)
    return lines, notes


def _groups(dataset: Dataset) -> tuple[list[Line], list[str]]:
    fields = {field.name: field for part in dataset.source.splits.values() for field in part}
    sheet = dataset.sheet if dataset.sheet is not None else pd.DataFrame(dict(image=list(fields)))
    sheet = sheet.rename(columns={name: "magnification" for name in sheet if _is_objective(name)})
    optics = "magnification" if "magnification" in sheet else "um_per_px"
    keys = [name for name in ("compound", optics) if name in sheet]
    lines = []
    for values, part in sheet.groupby(keys, dropna=False) if keys else [((), sheet)]:
        labels = dict(zip(keys, map(label_text, values), strict=True)) or dict(subset="All")
        if labels.get("magnification", "").isdecimal():
            labels["magnification"] += "x"
        design = part.filter(["isolate", "dose", "time"])
        figures = dict(
            times=_listed(part.get("time", ())),
            doses=_listed(dose for dose in part.get("dose", ()) if dose),
            groups=len(design.drop_duplicates()) if len(design.columns) else 1,
            images=len(part),
            boxes=sum(len(fields[name].objects) for name in part["image"]),
        )
        lines.append(Line(labels, [figures]))
    hint = "Give --data and --samples, with compound, dose, time and magnification, to see groups."
    return lines, [] if keys else [hint]


def _is_objective(heading: str) -> bool:
    return heading.casefold() == "magnification"


def _listed(values: Iterable[float]) -> str | None:
    return "; ".join(map(label_text, sorted(set(values)))) or None


def _subsets(dataset: Dataset) -> tuple[list[Line], list[str]]:
    source = dataset.training_source if dataset.blending else dataset.source
    counts = count_objects(source.splits).iloc[:, :3].set_index("split")
    counts.loc["total"] = counts.sum()
    counts["share"] = 100 * counts["images"] / counts.loc["total", "images"]
    return [Line(dict(subset=name), [row]) for name, row in counts.to_dict("index").items()], []


def _boxes(dataset: Dataset) -> tuple[list[Line], list[str]]:
    source = dataset.training_source if dataset.blending else dataset.source
    images, total, *boxes = count_objects(source.splits).iloc[:, 1:].sum()
    classes = zip(source.classes, boxes, strict=True)
    lines = [Line({"class": name}, [dict(boxes=count)]) for name, count in classes]
    return [*lines, Line({"class": "total"}, [dict(boxes=total, images=images)])], []


def _realism(dataset: Dataset) -> tuple[list[Line], list[str]]:
    scores = pd.read_csv(Path(dataset.training["path"], "realism.csv"))
    real = "simulated sources" if dataset.source.simulated else "real"
    lines = [
        Line(
            dict(set=real if name == "real" else name),
            [dict(part[["niqe", "brisque"]].mean(), images=len(part))],
        )
        for name, part in scores.groupby("set")
    ]
    first = scores.iloc[0]
    pristine = first.niqe_parameters.replace("real", "source")
    return lines, [f"NIQE: {pristine}. BRISQUE: {first.brisque_parameters}."]
