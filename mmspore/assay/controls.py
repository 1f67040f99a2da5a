"""Which untreated control a treatment is compared with."""

from collections.abc import Sequence

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.design import names_control
from mmspore.io.tables import first_few, folded

# Results are flagged below this percentage in the control, or this many spores in a replicate.
WEAK_CONTROL = 70
FEW_SPORES = 100


def is_control(rows: pd.DataFrame) -> pd.Series:
    """Rows at dose 0 or, in a design without doses, rows whose compound names a control."""
    if "dose" in rows:
        return rows["dose"] == 0
    return _text(rows, "compound").map(names_control).astype(bool)


def match_controls(
    rows: pd.DataFrame, by: Sequence[str] = (), control: str | None = None
) -> dict[object, pd.Index]:
    """For each treated row's label, the labels of its control's rows; empty if it has none.

    Controls must agree in isolate, time and the columns `by`. Among those, the first of these
    that exists is taken: the one that `control` names, the compound's own, one that belongs to
    no tested compound, another compound's. Two candidates of one rank are refused.
    """
    untreated, compounds = is_control(rows), _text(rows, "compound")
    words = _text(rows, "control_name")
    names = words.where(words != "", compounds).replace("", "0")
    chosen = untreated & (names.map(folded) == folded(control or ""))
    if control and not chosen.any():
        present = first_few(names[untreated].unique()) or "none"
        raise UserError(f"No control is called '{control}'. The controls are: {present}.")
    shared = ~compounds.isin(compounds[~untreated])
    facts = pd.DataFrame(
        dict(untreated=untreated, compound=compounds, name=names, chosen=chosen, shared=shared)
    )
    keys = [key for key in dict.fromkeys(["isolate", "time", *by]) if key in rows]
    keys = [key for key in keys if key != "compound"]
    blocks = facts.groupby([rows[key] for key in keys], dropna=False) if keys else [((), facts)]

    matches: dict[object, pd.Index] = {}
    for _, block in blocks:
        controls = block[block["untreated"]]
        for compound, treated in block[~block["untreated"]].groupby("compound"):
            own = controls["compound"] == compound
            ranks = [controls["chosen"] & own, controls["chosen"], own, controls["shared"]]
            best = next((controls[rank] for rank in ranks if rank.any()), controls)
            if best["name"].nunique() > 1:
                raise UserError(
                    f"{compound or 'The treatment'} has more than one possible control: "
                    f"{first_few(best['name'].unique())}. Choose one with --control NAME."
                )
            matches.update(dict.fromkeys(treated.index, best.index))
    return matches


def _text(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows[column].fillna("").astype(str) if column in rows else pd.Series("", rows.index)
