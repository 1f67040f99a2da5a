"""The held-out images of a germination table, and the treatment that each shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from mmspore.datasets.training_data import TrainingData, ensure_simulated
from mmspore.errors import UserError
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.io.results.store import digest
from mmspore.records import Field

from .fingerprints import data_digest
from .lines import label_text
from .plans import Plan

GROUPING = ("isolate", "compound", "time", "dose", "unit")
_STAND_IN_IMAGES = 10
# Clear of the seeds that training sets are drawn with.
_STAND_IN_SEED = 7000
_SMOKE_GROUPS = 12
_SAMPLED_FOR_BRIGHTNESS = 40


@dataclass(frozen=True, eq=False)
class Treatments:
    fields: list[Field]
    # A row for each field, of text. No columns if nothing tells treatments apart.
    groups: pd.DataFrame
    data: str
    split: str
    notes: list[str]

    @cached_property
    def first_of_each(self) -> dict[int, str]:
        """Places in `fields`, with their treatments' names."""
        firsts = self.groups.drop_duplicates() if len(self.groups.columns) else self.groups[:1]
        return {place: " ".join(filter(None, row)) for place, row in firsts.iterrows()}

    @cached_property
    def extremes(self) -> dict[int, str]:
        places = range(0, len(self.fields), -(-len(self.fields) // _SAMPLED_FOR_BRIGHTNESS))
        ordered = sorted(places, key=lambda place: read_image(self.fields[place].image).mean())
        return {ordered[-1]: "brightest field", ordered[0]: "darkest field"}

    @cached_property
    def pictured(self) -> list[int]:
        return sorted({*self.first_of_each, *self.extremes})

    @cached_property
    def digest(self) -> str:
        source = TrainingData("", self.fields[0].classes, {"": tuple(self.fields)}, False)
        return digest(data_digest(source), self.pictured)


def find_treatments(plan: Plan) -> Treatments:
    dataset = plan.dataset
    if dataset.simulation and plan.table.stand_in_rate:
        return _stand_ins(plan, dataset.simulation, plan.table.stand_in_rate)
    split, fields = dataset.scored_fields()
    if not fields:
        raise UserError(f"{dataset.source.name}: every {split} image went into the blended set")
    groups, notes = pd.DataFrame(index=range(len(fields))), []
    if dataset.sheet is not None:
        design = dataset.sheet.set_index("image").filter(GROUPING)
        rows = design.loc[[field.name for field in fields]].reset_index(drop=True)
        if absent := len({*map(tuple, design.values)} - {*map(tuple, rows.values)}):
            notes.append(f"The {split} split has no image of {absent} of the sheet's treatments.")
        order = rows.assign(treated=rows.get("dose", 0) > 0).sort_values(["treated", *rows.columns])
        fields, groups = (
            [fields[place] for place in order.index],
            order[rows.columns].map(label_text),
        )
    elif plan.table.kind == "germination":
        notes.append("Give --data and --samples to see each treatment on a line of its own.")
    if plan.smoke:
        groups = groups.reset_index(drop=True)
        groups = groups.drop_duplicates()[: _SMOKE_GROUPS if len(groups.columns) else 2]
        fields = [fields[place] for place in groups.index]
    return Treatments(fields, groups.reset_index(drop=True), dataset.describe(False), split, notes)


def _stand_ins(plan: Plan, simulation: dict, column: str) -> Treatments:
    """A simulated set for each published treatment, drawn at its published rate."""
    fields, groups = [], []
    for number, record in enumerate(plan.table.published):
        drawing = dict(
            images=1 if plan.smoke else _STAND_IN_IMAGES,
            seed=_STAND_IN_SEED + number,
            rate=float(record[column]),
        )
        drawn = read_labels(ensure_simulated(simulation | drawing)).fields
        fields += [replace(field, name=f"{number}/{field.name}") for field in drawn]
        groups += [{key: record[key] for key in GROUPING if key in record}] * len(drawn)
    note = (
        "No treatment was tested. Each line is a simulated set, drawn at the germination rate that "
        "the paper counted by hand, and labelled by the simulator."
    )
    data = f"{len(fields)} simulated {simulation['kind']} images"
    return Treatments(fields, pd.DataFrame(groups), data, "test", [note])
