"""Which images make a replicate, and which replicates a treatment."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.tables.cells import find_columns, folded, refuse_faults
from mmspore.io.tables.merging import group_numbers as group_numbers
from mmspore.io.tables.merging import merging_faults, pooled_as_experiments
from mmspore.io.tables.roles import BLOCK_COLUMNS, TREATMENT_COLUMNS

from .controls import is_control, match_controls


@dataclass(frozen=True, eq=False)
class Grouping:
    # One row per image, in the order of the tables: controls first, then by compound and dose.
    sheet: pd.DataFrame
    # The columns that tell treatments apart. `by` are those of them that the user added.
    treatment: list[str]
    by: list[str]
    control: str | None = None

    @property
    def replicate(self) -> list[str]:
        """Without a replicate column, a treatment's fields are all one replicate."""
        return self.treatment + (["replicate"] if "replicate" in self.sheet else [])

    @classmethod
    def of_folders(cls, images: Iterable[str]) -> Self:
        """With no sample sheet, each folder of images is a treatment."""
        sheet = pd.DataFrame({"image": list(images)})
        folders = sheet["image"].map(posixpath.dirname).replace("", ".")
        if folders.nunique() == 1:
            return cls(sheet, [], [])
        return cls(sheet.assign(folder=folders), ["folder"], ["folder"])

    @classmethod
    def of_sheet(
        cls,
        sheet: pd.DataFrame,
        path: Path,
        by: Sequence[str] = (),
        pool: Sequence[str] = (),
        control: str | None = None,
    ) -> Self:
        """A column of no known role that varies within a curve must be in `by` or in `pool`."""
        by, pool = find_columns(sheet, path, by), find_columns(sheet, path, pool)
        sheet = pooled_as_experiments(sheet, pool)
        treatment = [c for c in dict.fromkeys([*by, *TREATMENT_COLUMNS]) if c in sheet]
        if kept_apart := set(pool) & ({*treatment, "replicate"} - {"experiment"}):
            raise UserError(f"--pool {min(kept_apart)}: that column always keeps samples apart")
        refuse_faults(path, merging_faults(sheet, by, pool))
        match_controls(sheet, by, control)  # An unclear control is refused before any model runs.
        return cls(sheet, treatment, by, control).ordered()

    def ordered(self) -> Self:
        """With controls first, then by compound, dose and replicate."""
        sheet = self.sheet
        blocks = [c for c in self.treatment if c in (*self.by, *BLOCK_COLUMNS)]
        order = sheet[self.treatment]
        order = order[blocks].assign(_treated=~is_control(sheet)).join(order.drop(columns=blocks))
        if "replicate" in sheet:
            order = order.assign(_digits=sheet["replicate"].str.len(), _name=sheet["replicate"])
        rows = order.sort_values(list(order), kind="stable").index
        return replace(self, sheet=sheet.loc[rows].reset_index(drop=True))

    def titles(self, rows: pd.DataFrame) -> list[str]:
        """Each row's treatment in words, such as `Prochloraz 5 ppm`."""
        return [self._title(row) for row in rows.to_dict("records")]

    def _title(self, row: Mapping[Any, Any]) -> str:
        added = ["experiment"] if "experiment" in row else []
        added += [column for column in self.by if column not in TREATMENT_COLUMNS]
        words = [f"{column} {row[column]}" for column in added]
        words += [row["isolate"]] if "isolate" in row else []
        name = row.get("control_name") or row.get("compound")
        if row.get("dose", 0) > 0:
            words.append(f"{name or ''} {row['dose']:g} {row.get('unit', '')}".strip())
        elif "dose" in row:
            words.append(f"Control ({name})" if name and folded(name) != "control" else "Control")
        elif name:
            words.append(name)
        if "time" in row:
            words.append(f"time {row['time']:g} {row.get('time_unit', '')}".strip())
        return ", ".join(words) or "All images"
