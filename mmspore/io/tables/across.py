"""Replicates that stand side by side in a table, brought into rows of their own."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .grids import letter
from .headers import Header, replicate_label, split_replicate
from .roles import COUNT_COLUMNS, name_columns, split_heading


def replicate_columns(header: Header, values: Sequence[str]) -> dict[str, list[int]]:
    """For each of `values` that several headings name, their positions.

    Headings that say only `Rep 1` are of the last of `values`, or beside a total the germinated.
    """
    unnamed = "germinated" if "total" in header.names and "total" in values else values[-1]
    keys = {split_heading(value)[0]: value for value in values}
    numbered: dict[str, list] = defaultdict(list)
    repeated: dict[str, list] = defaultdict(list)
    for at, (heading, name) in enumerate(zip(header.headings, header.names, strict=True)):
        base, number = split_replicate(heading)
        if number is None:
            base = name
        key, unit = split_heading(name_columns([base], COUNT_COLUMNS)[0])
        value = keys.get(key) if base or number is None else unnamed
        if heading and value and not (value in COUNT_COLUMNS and "%" in unit):
            (numbered if number else repeated)[value].append((at, number))
    found = {value: copies for value, copies in repeated.items() if len(copies) > 1}
    for value, copies in numbered.items():
        # Other numbers may be times or wavelengths. pandas writes `total, total.1, total.2`.
        if [number for _, number in copies] == list(range(1, len(copies) + 1)):
            renamed = all(header.headings[at].endswith(f".{n}") for at, n in copies)
            if len(copies := (repeated[value] if renamed else []) + copies) > 1:
                found[value] = copies
    return {
        value: [at for at, _ in copies]
        for value, copies in found.items()
        if len({split_heading(header.headings[at])[1] for at, _ in copies}) == 1  # one unit
    }


def stack_replicates(
    cells: pd.DataFrame, header: Header, values: Sequence[str]
) -> tuple[pd.DataFrame, dict[int, str]]:
    """`cells` with a row for each replicate, and new names for its columns, which are positions.

    Raises ValueError where the columns may be something other than replicates.
    """
    copies = replicate_columns(header, values)
    key = split_heading(values[-1])[0]
    if not copies and values[-1] not in COUNT_COLUMNS:
        for first in (at for at, name in enumerate(header.names) if split_heading(name)[0] == key):
            if unheaded := _unheaded_numbers(cells, header, first + 1):
                copies = {values[-1]: [first, *unheaded]}
    fits_counts = len(header.roles & {*values} & {*COUNT_COLUMNS}) > 1
    if not copies or (fits_counts and not {*copies} & {*COUNT_COLUMNS}):
        return cells, {}
    _check(cells, header, copies)
    cells = cells.reindex(columns=cells.columns.union(_positions(copies)), fill_value="")
    label = cells.columns.max() + 1
    parts = []
    for number, columns in enumerate(zip(*copies.values(), strict=True), 1):
        own = {each[0]: cells[at] for each, at in zip(copies.values(), columns, strict=True)}
        part = pd.DataFrame({**cells.drop(columns=_positions(copies)), **own, label: str(number)})
        parts.append(part[(part[list(own)] != "").any(axis=1)])
    names = {each[0]: value for value, each in copies.items()}
    names[label] = "field" if "replicate" in header.names else "replicate"
    return pd.concat(parts).sort_index(kind="stable"), names


def _positions(copies: dict[str, list[int]]) -> list[int]:
    return sorted(at for each in copies.values() for at in each)


def _unheaded_numbers(cells: pd.DataFrame, header: Header, start: int) -> list[int]:
    end = start
    while end in cells and not any(header.headings[end : end + 1]):
        if _numbers(cells[end]).notna().mean() < 0.5:
            break
        end += 1
    return list(range(start, end))


def _check(cells: pd.DataFrame, header: Header, copies: dict[str, list[int]]) -> None:
    positions = _positions(copies)
    span = f"columns {letter(positions[0])} to {letter(positions[-1])}"
    groups = dict.fromkeys(header.above[at] for at in positions if at < len(header.above))
    groups = {group: None for group in groups if group and not replicate_label(group)}
    if len(groups) > 1:
        raise ValueError(
            f"{span} stand under {' and '.join(groups)}. Put them below one another, with a "
            "column such as compound, isolate or experiment that says which is which."
        )
    if len(set(map(len, copies.values()))) > 1:
        raise ValueError(f"{span}: give each replicate the same columns.")
    for value, each in copies.items():
        numbers = cells.reindex(columns=each, fill_value="").apply(_numbers)
        last, others = numbers[each[-1]], numbers[each[:-1]]
        unheaded = not any(header.headings[each[-1] : each[-1] + 1])
        if unheaded and len(each) > 3 and np.allclose(last, others.mean(axis=1), rtol=0.003):
            raise ValueError(f"column {letter(each[-1])} is the mean of the others. Head it so.")
        total = header.names.index("total") if "total" in header.names else None
        is_sum = total in cells and _numbers(cells[total]).equals(numbers.sum(axis=1))
        if value == "germinated" and len(copies) == 1 and is_sum:
            raise ValueError(
                f"the total is the sum of {span}. It must be the spores counted in one replicate."
            )


def _numbers(cells: pd.Series) -> pd.Series:
    plain = cells.astype(str).str.replace(",", ".").str.rstrip("% ")
    return pd.to_numeric(plain, errors="coerce").astype(float)
