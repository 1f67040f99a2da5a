"""Result tables as the worksheets of one Excel file."""

import io
import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd
from xlsxwriter import Workbook

from mmspore.io.files import write_bytes

WORKBOOK = "results.xlsx"


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A worksheet for each table that has rows. Text stays text, whatever it begins with."""
    content = io.BytesIO()
    options = dict(in_memory=True, strings_to_formulas=False, strings_to_urls=False)
    with Workbook(content, options) as book:
        # With a fixed date, equal results give equal files.
        book.set_properties({"created": datetime(2000, 1, 1)})
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            if len(table):
                sheet = book.add_worksheet(name)
                sheet.write_row(0, 0, map(_cell, table.columns), bold)
                for number, row in enumerate(table.astype(object).to_numpy(), 1):
                    sheet.write_row(number, 0, map(_cell, row))
                sheet.freeze_panes(1, 0)
                sheet.autofit(220)
    write_bytes(path, content.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A file name need not be valid Unicode, and "{=…}" is always taken for a formula.
        text = value.encode(errors="backslashreplace").decode()
        return f"'{text}" if text.startswith("{=") else text
    return None if pd.isna(value) or value in (math.inf, -math.inf) else value
