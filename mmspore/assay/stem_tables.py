"""The tables of `bundles`: one row a bundle, a section, an accession, or a checked image."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmspore.io.tables.cells import folded
from mmspore.records import Field

from .grouping import Grouping, group_numbers
from .intervals import BETWEEN_REPLICATES, mean_interval
from .pooling import with_names_and_sheet, without_clashes
from .stems import COUNTS, SIZES, Section, bundle_figures

_INTEGERS = dict.fromkeys([*COUNTS, "counted"], "Int64")


def group_by_accession(
    sheet: pd.DataFrame, path: Path, by: Sequence[str] = (), pool: Sequence[str] = ()
) -> Grouping:
    """Where the sheet names no accessions, each folder of images is one."""
    if "accession" not in sheet:
        sheet = sheet.assign(accession=sheet["image"].map(posixpath.dirname).replace("", "all"))
    # Sections are numbered within an accession, and are what it is averaged over.
    numbering = [column for column in sheet if folded(column) == "section"]
    return Grouping.of_sheet(sheet, path, ["accession", *by], [*pool, *numbering])


def bundle_rows(field: Field, section: Section) -> pd.DataFrame:
    found = field.objects[section.bundles]
    return pd.DataFrame(
        {
            "image": field.name,
            "bundle": np.arange(1, len(found) + 1),
            "class": section.kinds,
            "score": np.nan if found.class_scores is None else found.scores.astype(float).round(4),
            **dict(zip(("x0", "y0", "x1", "y1"), found.boxes.round(3).T, strict=True)),
            "box_area": section.box_areas,
            "area": section.areas,
            "area_source": section.area_sources,
            "unit": section.unit,
            "flags": np.where(section.cut, "edge", ""),
        }
    )


def section_row(section: Section) -> dict[str, Any]:
    return {
        **section.traits,
        "area_source": section.area_source,
        "unit": section.unit,
        "counted": int(section.usable),
        "flags": ";".join(section.flags),
    }


def section_table(
    grouping: Grouping, rows: Mapping[str, dict[str, Any]], statuses: Mapping[str, str]
) -> pd.DataFrame:
    """One row for each image of `statuses`. Those not in `rows` have no figures."""
    columns = [*COUNTS, *SIZES, "area_source", "unit", "counted", "flags"]
    table = pd.DataFrame([rows.get(name, {}) for name in statuses], columns=columns)
    return with_names_and_sheet(table.astype(_INTEGERS), grouping, statuses)


def sections_by_accession(grouping: Grouping, sections: pd.DataFrame) -> list[pd.DataFrame]:
    """Each accession's counted sections, in the order of its table, indexed like the sheet."""
    sheet = grouping.sheet
    rows = sections.set_index("image").reindex(sheet["image"]).set_axis(sheet.index)
    groups = rows.groupby(group_numbers(sheet, grouping.treatment))
    return [group[group["counted"].fillna(0) == 1] for _, group in groups]


def accession_table(grouping: Grouping, sections: pd.DataFrame) -> pd.DataFrame:
    """Each trait's mean over the sections that show one whole stem, with its 95% interval."""
    sheet = grouping.sheet
    numbers = group_numbers(sheet, grouping.treatment)
    groups = zip(sections_by_accession(grouping, sections), np.bincount(numbers), strict=True)
    table = pd.DataFrame(_accession_row(rows, sheet.loc[rows.index], n) for rows, n in groups)
    names = sheet.loc[~numbers.duplicated(), grouping.treatment].reset_index(drop=True)
    return without_clashes(names, table).join(table)


def _accession_row(counted: pd.DataFrame, sheet: pd.DataFrame, images: int) -> dict[str, Any]:
    units, sources = set(counted["unit"]), set(counted["area_source"])
    objectives = [sheet[c].nunique() for c in sheet if folded(c) in ("magnification", "objective")]
    mixed_scales = len(units) > 1 or (units == {"px"} and max(objectives, default=1) > 1)
    replicates = group_numbers(sheet, ["replicate"] if "replicate" in sheet else []).to_numpy()
    members = [replicates == number for number in np.unique(replicates)]

    row: dict[str, Any] = {"sections": len(counted), "left_out": images - len(counted)}
    for trait in *COUNTS, *SIZES:
        values = counted[trait].to_numpy(float, na_value=np.nan)
        pooled = [] if mixed_scales and trait in SIZES else [values[chosen] for chosen in members]
        mean, lower, upper, _ = mean_interval(pooled)
        row |= {trait: mean, f"{trait}_lower": lower, f"{trait}_upper": upper}
    basis = BETWEEN_REPLICATES if len(members) > 1 else "between sections"
    return row | {
        "interval": basis if len(counted) > 1 else "",
        "area_source": "mixed" if len(sources) > 1 else "".join(sources),
        "unit": "" if mixed_scales else "".join(units),
        "flags": "mixed_scales" if mixed_scales else "",
    }


def comparison_table(measured: Sequence[Field], labelled: Sequence[Field]) -> pd.DataFrame:
    """The paired images' counts and areas, as `manual_…` and `machine_…` columns."""
    manual, machine = (
        pd.DataFrame(map(bundle_figures, fields)).add_prefix(prefix)
        for prefix, fields in (("manual_", labelled), ("machine_", measured))
    )
    return pd.DataFrame({"image": [field.name for field in measured]}).join([manual, machine])
