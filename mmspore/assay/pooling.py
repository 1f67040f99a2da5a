"""Fields pool into replicates, and replicates into treatments."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mmspore.errors import UserError

from .grouping import Grouping, group_numbers
from .intervals import Interval, mean_interval, rate_interval
from .tally import DEGREES, FLAGGED, MEASURES, Tally
from .treatments import Design, Rows

_COUNTS = dict.fromkeys(["spores", "germinated", *FLAGGED], "Int64")
_IMAGE_COLUMNS = [
    *("spores", "germinated", "rate", "degree", "germinated_degree", "tube_length"),
    *("traced_degree", "traced_tube_length", "length_unit", *FLAGGED, "blur", "diameter_px"),
]


def image_table(
    grouping: Grouping,
    tallies: Mapping[str, Tally],
    statuses: Mapping[str, str],
    units: Mapping[str, str],
    notes: Mapping[str, Mapping[str, float]],
) -> pd.DataFrame:
    """One row for each image of `statuses`. Those with no tally have no counts."""

    def figures(name: str) -> dict[str, Any]:
        tally = tallies.get(name)
        if tally is None:
            return {}
        return {
            "spores": tally.spores,
            "germinated": tally.germinated,
            "rate": tally.rate,
            **{measure: tally.mean(measure) for measure in MEASURES},
            "germinated_degree": tally.germinated_degree,
            "length_unit": units[name] if tally.has_points else "",
            **{kind: tally.flagged[kind] for kind in FLAGGED},
            "blur": notes[name].get("blur", math.nan),
            "diameter_px": notes[name].get("diameter", math.nan),
        }

    rows = [figures(name) for name in statuses]
    table = pd.DataFrame(rows, columns=_IMAGE_COLUMNS).astype(_COUNTS)
    table["flags"] = ["blurred" if row.get("blurred_images") else "" for row in rows]
    del table["blurred_images"]
    return with_names_and_sheet(table, grouping, statuses)


def with_names_and_sheet(
    figures: pd.DataFrame, grouping: Grouping, statuses: Mapping[str, str]
) -> pd.DataFrame:
    """A table with a row for each image of `statuses`, given its name, status and sheet columns."""
    table = figures.assign(status=list(statuses.values()))
    table.insert(0, "image", list(statuses))
    carried = grouping.sheet.set_index("image").reindex(list(statuses)).reset_index(drop=True)
    return table.join(without_clashes(carried, table))


def pool_fields(
    grouping: Grouping, tallies: Mapping[str, Tally], length_unit: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of replicates and of treatments. With no `length_unit`, lengths stay unpooled."""
    sheet = grouping.sheet
    replicate_of = group_numbers(sheet, grouping.replicate)
    fields = [
        [tallies[name] for name in names if name in tallies]
        for _, names in sheet["image"].groupby(replicate_of)
    ]
    replicates = _shared_values(sheet, replicate_of)
    pooler = _Pooler(grouping, replicates, fields, length_unit)
    design = pooler.design
    treatments = _shared_values(replicates, design.treatment_of)
    treatments = treatments.drop(columns={"replicate"} - {*grouping.by}, errors="ignore")
    by_replicate = pooler.table([(row,) for row in replicates.index]).drop(columns="replicates")
    compared = design.comparisons(by_replicate[["rate", *MEASURES]])
    by_treatment = pooler.table(design.treatments).join(compared)
    if clash := by_treatment.columns.intersection(grouping.by).tolist():
        raise UserError(f"--by {clash[0]}: a result column has that name. Rename it in the sheet.")
    return (
        without_clashes(replicates, by_replicate).join(by_replicate),
        without_clashes(treatments, by_treatment).join(by_treatment),
    )


class _Pooler:
    """The figures of any group of replicates, which are given by their row numbers."""

    def __init__(
        self,
        grouping: Grouping,
        replicates: pd.DataFrame,
        fields: Sequence[Sequence[Tally]],
        length_unit: str | None,
    ) -> None:
        self._images = [len(tallies) for tallies in fields]
        self._tallies = [Tally.pool(tallies) for tallies in fields]
        self._measures = DEGREES if length_unit is None else MEASURES
        self._unit = length_unit
        spores = [tally.spores for tally in self._tallies]
        self.design = Design(replicates, grouping, self._intervals, spores)

    def table(self, groups: Sequence[Rows]) -> pd.DataFrame:
        return pd.DataFrame([self._row(rows) for rows in groups]).astype(_COUNTS)

    def _row(self, rows: Rows) -> dict[str, Any]:
        tallies = [self._tallies[row] for row in rows if self._images[row]]
        pooled = Tally.pool(tallies)
        figures: dict[str, Any] = {
            "replicates": sum(tally.spores > 0 for tally in tallies),
            "images": sum(self._images[row] for row in rows),
            "spores": pooled.spores if tallies else math.nan,
            "germinated": pooled.germinated,
            **self.design.figures(rows),
        }
        for measure in MEASURES:
            known = measure in self._measures
            figures[f"germinated_{measure}"] = (
                pooled.germinated_mean(measure) if known else math.nan
            )
        blurred = pooled.flagged["blurred_images"] > 0
        flags = self.design.flags(rows, mixed_magnifications=self._unit is None, blurred=blurred)
        return figures | {
            "length_unit": self._unit,
            **{kind: pooled.flagged[kind] if tallies else math.nan for kind in FLAGGED},
            "interval": self.design.basis(rows),
            "flags": flags,
        }

    def _intervals(self, rows: Rows) -> dict[str, Interval]:
        tallies = [self._tallies[row] for row in rows]
        rated = [tally for tally in tallies if not math.isnan(tally.rate)]
        rate = rate_interval([t.germinated for t in rated], [t.spores for t in rated])
        found = {"rate": rate} | dict.fromkeys(MEASURES, Interval())
        for measure in self._measures:
            found[measure] = mean_interval([tally.per_spore(measure) for tally in tallies])
        return found


def _shared_values(rows: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """One row per group, with each column's value where the whole group has the same one."""
    grouped = rows.drop(columns="image", errors="ignore").groupby(groups)
    shared = grouped.first().where(grouped.nunique() == 1)
    return shared.dropna(axis="columns", how="all").reindex(range(groups.nunique()))


def without_clashes(carried: pd.DataFrame, figures: pd.DataFrame) -> pd.DataFrame:
    """The sheet's columns, with `sheet_` before those that share a name with a result."""
    return carried.rename(columns={name: f"sheet_{name}" for name in figures})
