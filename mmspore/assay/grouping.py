"""Which images make a replicate, and which replicates a treatment."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.tables.cells import find_columns, folded
from mmspore.io.tables.design import NOT_GROUPING, TREATMENT_COLUMNS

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
        """A further column that varies within a replicate must be in `by` or in `pool`."""
        by, pool = find_columns(sheet, path, by), find_columns(sheet, path, pool)
        treatment = [c for c in dict.fromkeys([*by, *TREATMENT_COLUMNS]) if c in sheet]
        if kept_apart := set(pool) & {*treatment, "replicate"}:
            raise UserError(f"--pool {min(kept_apart)}: that column always keeps samples apart")
        match_controls(sheet, by, control)  # An unclear control is refused before any model runs.
        blocks = [c for c in treatment if c in (*by, "experiment", "isolate", "time")]
        order = sheet[treatment]
        order = order[blocks].assign(_treated=~is_control(sheet)).join(order.drop(columns=blocks))
        if "replicate" in sheet:
            order = order.assign(_digits=sheet["replicate"].str.len(), _name=sheet["replicate"])
        ordered = sheet.loc[order.sort_values(list(order), kind="stable").index]
        grouping = cls(ordered.reset_index(drop=True), treatment, by, control)
        grouping._refuse_merging(path, {*pool, "image", "um_per_px"})
        return grouping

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

    def _refuse_merging(self, path: Path, exempt: set[str]) -> None:
        replicates = group_numbers(self.sheet, self.replicate)
        for column in self.sheet.columns.difference([*exempt, *self.replicate]):
            values = self.sheet[column].map(folded)
            differs = values != values.groupby(replicates).transform("first")
            if differs.any() and folded(column) not in NOT_GROUPING:
                other = differs.idxmax()
                first = (replicates == replicates[other]).idxmax()
                raise UserError(
                    f"{path}: '{column}' varies within a replicate, as between "
                    f"{self.sheet['image'][first]} and {self.sheet['image'][other]}.\n"
                    f"Keep its values apart with --by {column}, or merge them with --pool {column}."
                )


def group_numbers(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """The number of each row's group, counted in order of appearance."""
    if not keys:
        return pd.Series(0, rows.index)
    return rows.groupby(keys, sort=False, dropna=False).ngroup()
