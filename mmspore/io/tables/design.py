"""The columns that say what was treated with what, shared by sample sheets and count tables."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from .cells import Table, first_few
from .numbers import NumberReader, is_missing
from .roles import COUNT_COLUMNS, NAME_COLUMNS, is_blank, names_control, role_key
from .spellings import check_spellings, one_spelling
from .units import DOSES, LENGTHS, TIMES, Unit, find_unit

_STRENGTH = re.compile(r"[\d.,]+ ?%")
_LOGARITHM = re.compile(r"(?i).*(?<![a-z])(log|lg|ln)")
_ODD_LABEL = re.compile(r"\D+|1 ?[-–+] ?[2-9]")
_FILL_IN = "Fill in every row."


def with_treatment_as_compound(table: Table) -> Table:
    """A `treatment` beside a dose is the compound, unless it only labels the doses: T1, T2, T3."""
    cells = table.cells
    heading = next((column for column in cells if role_key(column) == "treatment"), None)
    if heading is None or "compound" in cells or "dose" not in cells:
        return table
    doses = cells["dose"].groupby(cells[heading])
    if doses.nunique().max() == 1 and cells["dose"].nunique() > 3:
        return table
    names = {heading: "compound"}
    return replace(
        table, cells=cells.rename(columns=names), units=table.units.rename(columns=names)
    )


def read_design(table: Table, measures: Sequence[str]) -> pd.DataFrame:
    """The table with `dose`, `time` and `measures` as floats, and controls at dose 0.

    Faults are left in `table`, and a number at fault is NaN.
    """
    frame = table.cells.copy()
    numbers = NumberReader(table, ["dose", "time", *measures])
    names = frame.columns.intersection(NAME_COLUMNS)
    for column in names:
        frame[column] = one_spelling(table, frame[column].mask(frame[column].map(is_blank), ""))
        if column != "compound":
            table.check(frame[column] == "", f"the {column} is blank. {_FILL_IN}")
    for column in frame.columns.intersection(list(measures)):
        frame[column] = _read_measure(table, column, numbers)
    if "time" in frame:
        _read_times(table, frame, numbers)
    if "dose" in frame:
        _read_doses(table, frame, numbers)
    if "replicate" in frame:
        _check_replicates(table, frame["replicate"])
    for column in names:
        check_spellings(table, frame, column)
    return frame


def _check_replicates(table: Table, labels: pd.Series) -> None:
    """Among 1, 2 and 3, a word in any language or `1-3` is likely to mark a summary."""
    short = labels.str.fullmatch(r"[A-Za-z]{0,3} ?\d*")
    words = [label for label in labels[~short].unique() if _ODD_LABEL.fullmatch(label)]
    odd = labels.isin([word for word in words if not names_control(word)])
    if short.mean() > 0.5:
        table.check(odd, "the replicate is unlike the others. Delete a row that sums up others.")


def _read_measure(table: Table, column: str, numbers: NumberReader) -> pd.Series:
    values, beside = numbers.quantities(table.cells[column])
    if column in COUNT_COLUMNS:
        table.check(beside == "%", f"{column} must be a number of spores, not a percentage.")
    if column != "um_per_px":
        units = _units(table, column, beside[values.abs() > 0], LENGTHS)
        return _converted(table, column, values, units, LENGTHS)[0]
    written = beside.where(beside != "", table.units[column]).replace("", "µm")
    units = written.map(lambda text: find_unit(text, LENGTHS))
    unknown = units.map(lambda unit: unit.kind != "length")
    table.check(unknown, f"um_per_px is in {first_few(written[unknown].unique())}. Give it in µm.")
    table.check(values <= 0, "um_per_px must be above 0.")
    return values * units.map(lambda unit: unit.size)


def _read_times(table: Table, frame: pd.DataFrame, numbers: NumberReader) -> None:
    table.check(frame["time"].map(is_missing), f"the time is blank. {_FILL_IN}")
    times, beside = numbers.quantities(frame["time"])
    table.check(times < 0, "the time is negative.")
    if "dose" not in frame and "time_unit" not in frame and "unit" in frame:
        kinds = {find_unit(text, TIMES).kind for text in frame["unit"].unique()}
        if kinds <= {"time", ""}:
            frame["time_unit"] = frame.pop("unit")
    units = _units(table, "time", beside[times > 0], TIMES, frame.get("time_unit"))
    frame["time"], units = _converted(table, "time", times, units, TIMES)
    _set_unit(frame, "time_unit", units)


def _read_doses(table: Table, frame: pd.DataFrame, numbers: NumberReader) -> None:
    written = frame["dose"]
    compound = frame.get("compound", pd.Series("", frame.index))
    words = [text for text in written.unique() if names_control(_STRENGTH.sub("", text))]
    worded = written.isin(words)
    named = compound.isin([name for name in compound.unique() if names_control(name)])
    blank = written.isin([text for text in written.unique() if is_missing(text)])
    table.check(blank & ~named, "the dose is blank. Write 0 for an untreated control.")
    dose, beside = numbers.quantities(written.mask(worded | (blank & named), "0"))
    table.check(dose < 0, "the dose is negative. Give the doses themselves, not their logarithms.")
    # A solvent at several doses is under test. At one, it may be a control with its strength.
    lone = named & (dose > 0) & (dose.groupby(compound).transform("nunique") == 1)
    table.check(lone, "named as a control, but its dose is not 0. Write 0, or rename it.")
    if "compound" in frame:
        table.check((compound == "") & (dose > 0), f"the compound is blank. {_FILL_IN}")
    if worded.any():
        frame["control_name"] = one_spelling(table, written.where(worded, ""))
    units = _units(table, "dose", beside[dose > 0], DOSES, frame.get("unit"))
    logs = units.isin([unit for unit in units.unique() if _LOGARITHM.match(unit)])
    table.check(logs, "the doses are logarithms. Give the doses themselves.")
    frame["dose"], units = _converted(table, "dose", dose, units, DOSES, compound)
    _set_unit(frame, "unit", units)


def _set_unit(frame: pd.DataFrame, column: str, units: pd.Series) -> None:
    frame[column] = units
    if not units.any():
        del frame[column]


def _units(
    table: Table,
    column: str,
    beside: pd.Series,
    known: dict[str, Unit],
    stated: pd.Series | None = None,
) -> pd.Series:
    """The unit of each row of `beside`: typed beside its number, in a column, or in the heading."""
    headed = table.units[column][beside.index]
    stated = headed.map(lambda _: "") if stated is None else stated[beside.index]
    stated = stated.mask(stated.map(is_blank).astype(bool), "")
    if (beside == "").any():
        unexpected = (beside != "") & (stated == "") & (headed == "")
        table.check(unexpected, f"the {column} holds text, unlike that of other rows.")
        beside = beside.mask(unexpected, "")
    found = {text: find_unit(text, known) for text in {*beside, *stated, *headed}}
    spelt = pd.DataFrame({"beside": beside, "stated": stated, "headed": headed})
    for (own, given, heading), rows in spelt.groupby(list(spelt)):
        # "100 nM" under "Dose (µM)" is plain. A column of units that says otherwise is not.
        usual = given or heading
        if own and usual and found[own].kind != found[usual].kind:
            clash = own, usual
        elif given and (other := own or heading) and found[other] != found[given]:
            clash = other, given
        else:
            continue
        table.blame(rows.index, f"mixed {column} units: {' and '.join(clash)}. Keep one.")
        beside, stated = beside.drop(rows.index), stated.drop(rows.index)
    return beside.where(beside != "", stated.where(stated != "", headed[beside.index]))


def _converted(
    table: Table,
    column: str,
    values: pd.Series,
    units: pd.Series,
    known: dict[str, Unit],
    compounds: pd.Series | None = None,
) -> tuple[pd.Series, pd.Series]:
    """Values in the commonest unit of their kind, and each row's unit. Compounds may differ."""
    groups = pd.Series("", values.index) if compounds is None else compounds
    written = units[units != ""]
    if written.empty:
        return values, table.units[column]
    found = {text: find_unit(text, known) for text in written.unique()}
    spelling = {unit: text for text, unit in reversed(found.items())}
    uses = Counter(map(found.get, written))
    usual = {unit.kind: unit for unit in sorted(spelling, key=lambda u: (uses[u], u.size))}
    factors = written.map({text: u.size / usual[u.kind].size for text, u in found.items()})
    results = written.map({text: spelling[usual[u.kind]] for text, u in found.items()})

    by_group = results.groupby(groups)
    for _, each in by_group if len(usual) > 1 else ():
        if len(odd := each[each != each.mode()[0]]):
            cause = (
                f"mixed {column} units: {odd.iloc[0]} and {each.mode()[0]}, which do not convert."
            )
            table.blame(odd.index, cause)
    if len(spelling) > 1:
        unclear = written.map(found).groupby(groups).nunique() != 1
        blank = (units == "") & groups[units.index].map(unclear).fillna(True).astype(bool)
        table.check(blank, f"the {column} has no unit, and other rows differ in theirs.")
    factors = factors.reindex(values.index).fillna(groups.map(factors.groupby(groups).first()))
    # Rounded, or 100 nM and 0.1 µM would be two doses.
    scaled = (values * factors.fillna(1)).map(lambda value: float(f"{value:.12g}"))
    results = groups.map(by_group.first()).fillna(results.iloc[0] if len(usual) == 1 else "")
    return scaled, results
