"""Numbers in a table's cells, with decimal points or commas and perhaps a unit."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from .cells import Table, first_few
from .roles import is_blank, says_not_counted

_QUANTITY = re.compile(r"([-+]?[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*(?:[eE][-+]?\d+)?) ?(.*)")
_UNIT = re.compile(r"(?:(?![eEx]\W*\d)[^\W\d]|%).*|")
_PLAIN = re.compile(r"[-+]?(?:\d+|\d*([.,])\d*)(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")


class NumberReader:
    """Reads numeric columns. 1,250 is settled by the table's other numbers, or refused."""

    def __init__(self, table: Table, columns: Iterable[str]) -> None:
        self.table = table
        cells = table.cells.filter(list(columns)).to_numpy().ravel()
        self.decimal_marks = {_certain_mark(_split(cell)[0]) for cell in set(cells)} - {None}

    def quantities(self, cells: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Values, NaN where missing or at fault, and the units typed beside them."""
        values, units, faulty = {}, {}, defaultdict(list)
        for cell in cells.unique():
            number, units[cell] = _split(cell)
            try:
                values[cell] = math.nan if is_missing(cell) else self._value(number)
            except ValueError as error:
                faulty[str(error)].append(cell)
        for cause, texts in faulty.items():
            quoted = first_few((f"'{text}'" for text in texts), 4)
            self.table.check(cells.isin(texts), f"{cells.name} {quoted} {cause}")
        return cells.map(values).astype(float), cells.map(units)

    def _value(self, number: str) -> float:
        plain, grouped = _PLAIN.fullmatch(number), _GROUPED.fullmatch(number)
        if grouped and not (plain and self._is_decimal(grouped[1])):
            number = number.replace(grouped[1], "")
        elif not plain:
            raise ValueError("is not a number.")
        value = float(number.replace(",", "."))
        if not math.isfinite(value):
            raise ValueError("is too large.")
        return value

    def _is_decimal(self, mark: str) -> bool:
        """Whether the mark before the last three digits of 1,250 or 1.250 is a decimal mark."""
        usual, seen = "," if self.table.separator == ";" else ".", self.decimal_marks
        if seen == {mark} or (mark == usual and len(seen) != 1):
            return True
        # A workbook's numeric cells say nothing about how its text cells were typed.
        if seen == {usual} and self.table.separator:
            return False
        raise ValueError(
            f"is ambiguous: '{mark}' may mark decimals or thousands. "
            "Remove it, or add a fourth decimal."
        )


def is_missing(cell: str) -> bool:
    return is_blank(cell) or says_not_counted(cell)


def _split(cell: str) -> tuple[str, str]:
    """The number and the unit after it; two blanks if the cell is not of that form."""
    cell = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹])", "^", cell)  # or 10² would become 102
    # NFKC turns the micro sign into a Greek letter, which would then show in the results.
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("μ", "µ")
    match = _QUANTITY.fullmatch(text)
    return (match[1], match[2]) if match and _UNIT.fullmatch(match[2]) else ("", "")


def _certain_mark(number: str) -> str | None:
    if grouped := _GROUPED.fullmatch(number):
        return grouped[2]
    plain = _PLAIN.fullmatch(number)
    return plain[1] if plain else None
