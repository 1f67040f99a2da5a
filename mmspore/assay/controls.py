"""Which untreated control a treatment is compared with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mmspore.errors import UserError
from mmspore.io.tables.cells import first_few, folded
from mmspore.io.tables.roles import BLOCK_COLUMNS, names_control

# Results are flagged below this percentage in the control, or this many spores in a replicate.
WEAK_CONTROL = 70
FEW_SPORES = 100
# A control is compared across these, even if they are named among the grouping columns.
_ACROSS = ("compound", "dose", "control_name")


def is_control(rows: pd.DataFrame) -> pd.Series:
    """Rows at dose 0 or, in a design without doses, rows whose compound names a control."""
    if "dose" in rows:
        return rows["dose"] == 0
    return _text(rows, "compound").map(names_control).astype(bool)


def match_controls(
    rows: pd.DataFrame, by: Sequence[str] = (), control: str | None = None
) -> dict[object, pd.Index]:
    """For each treated row's label, the labels of its control's rows; empty if it has none.

    Controls must agree in experiment, isolate, time and the columns `by`. Among those, the
    first of these that exists is taken: the one that `control` names, the compound's own, one of
    no tested compound, another compound's. Two candidates of one rank are refused.
    """
    untreated = is_control(rows).to_numpy()
    compounds, words = _text(rows, "compound"), _text(rows, "control_name")
    names = words.where(words != "", compounds).replace("", "0")
    chosen = untreated & (names.map(folded) == folded(control or "")).to_numpy()
    if control and not chosen.any():
        present = first_few(names[untreated].unique()) or "none"
        raise UserError(f"No control is called '{control}'. The controls are: {present}.")
    shared = ~compounds.isin(compounds[~untreated]).to_numpy()
    compounds, names = compounds.to_numpy(), names.to_numpy()
    keys = [key for key in (*BLOCK_COLUMNS, *by) if key in rows and key not in _ACROSS]
    blocks = rows.groupby(keys, dropna=False).indices.values() if keys else [np.arange(len(rows))]

    matches: dict[object, pd.Index] = {}
    for block in blocks:
        controls, treated = block[untreated[block]], block[~untreated[block]]
        for compound in dict.fromkeys(compounds[treated]):
            own = compounds[controls] == compound
            ranks = [chosen[controls] & own, chosen[controls], own, shared[controls]]
            best = next((controls[rank] for rank in ranks if rank.any()), controls)
            if len(candidates := dict.fromkeys(names[best])) > 1:
                raise UserError(
                    f"{compound or 'The treatment'} has more than one possible control: "
                    f"{first_few(candidates)}. Choose one with --control NAME."
                )
            labels = rows.index[treated[compounds[treated] == compound]]
            matches.update(dict.fromkeys(labels, rows.index[best]))
    return matches


def name_control(rows: pd.DataFrame) -> str:
    """What a result calls the control of these rows: `DMSO`, `Boscalid at 0` or `dose 0`."""
    if rows.empty:
        return ""
    row = rows.iloc[:1]
    word, compound = (_text(row, column).item() for column in ("control_name", "compound"))
    if names_control(compound):
        return compound
    if word:
        return f"{word} of {compound}" if compound else word
    return f"{compound} at 0" if compound else "dose 0"


def _text(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows[column].fillna("").astype(str) if column in rows else pd.Series("", rows.index)
