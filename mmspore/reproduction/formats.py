"""A table as CSV, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from mmspore.io.files import write_bytes
from mmspore.io.tables.cells import write_table

from .lines import LABELS, Line

SMOKE = "SMOKE RUN: NOT A RESULT"
FACTS = ("data", "split", "budget", "hardware", "pretraining")
# A column's heading and its decimals. Any other goes by its key, with three.
_COLUMNS = {
    "AP50_95": ("AP50:95", 3),
    "precision": ("Precision", 3),
    "recall": ("Recall", 3),
    "dice": ("Dice", 3),
    "jaccard": ("IoU", 3),
    "count_error": ("Count error, %", 1),
    "rate_error": ("Rate RMSE, points", 1),
    "pixel_error": ("Median error, px", 1),
    "degree_error": ("Degree error, points", 1),
    "preprocess_ms": ("Preprocess, ms", 1),
    "inference_ms": ("Detector, ms", 1),
    "keypoints_ms": ("Keypoint model, ms", 1),
    "postprocess_ms": ("Postprocess, ms", 1),
    "total_ms": ("In all, ms", 1),
    "seconds": ("Seconds an image", 4),
    "small_count_mape": ("Count MAPE, %", 2),
    "small_count_rmse": ("Count RMSE", 2),
    "small_area_mape": ("Area MAPE, %", 2),
    "small_area_rmse": ("Area RMSE", 4),
    "mean_rate_manual": ("Manual mean, %", 2),
    "mean_rate_machine": ("Machine mean, %", 2),
    "rate_rmse": ("RMSE, points", 2),
    **{
        f"{measure}_{name}": (f"{measure.capitalize()}: {name.replace('_', ' ')}, %", 2)
        for measure in ("rate", "degree")
        for name in ("manual", "machine", "average", "relative_error")
    },
    **{name: (name.capitalize(), 0) for name in ("images", "boxes", "groups", "times", "doses")},
    "share": ("Share, %", 0),
    "niqe": ("NIQE", 2),
    "brisque": ("BRISQUE", 2),
}
# An underscore inside a word marks nothing.
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Sheet:
    """All that the three files say."""

    title: str
    smoke: bool
    columns: Sequence[str]
    lines: Sequence[Line]
    notes: Sequence[str]

    @property
    def labels(self) -> list[str]:
        return [key for key in LABELS if any(line.labels.get(key) for line in self.lines)]

    def is_published(self, column: str) -> bool:
        return any(line.published.get(column) for line in self.lines)

    def frame(self) -> pd.DataFrame:
        rows = []
        for line in self.lines:
            row: dict[str, Any] = dict(warning=SMOKE) if self.smoke else {}
            row |= {key: line.labels.get(key) for key in self.labels}
            for column in self.columns:
                row[column], row[f"{column}_sd"] = line.summary(column)
                if self.is_published(column):
                    row[f"{column}_paper"] = _number(line.published.get(column))
            status = "ok" if line.seeds else "published only"
            row |= dict(
                seeds=len(line.seeds), status=f"failed: {line.failure}" if line.failure else status
            )
            rows.append(row | {name: line.facts.get(name) for name in FACTS})
        return pd.DataFrame(rows)

    def markdown(self, figures: Sequence[str] = ()) -> str:
        head, *body = ([_as_markdown(cell) for cell in row] for row in self._cells())
        table = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body)]
        statements = [f"- {_as_markdown(text)}" for text in self._statements()]
        parts = [f"# {_as_markdown(self._heading())}", "\n".join(table), "\n".join(statements)]
        return "\n\n".join([*parts, *(f"![]({quote(path)})" for path in figures)]) + "\n"

    def latex(self) -> str:
        head, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in self._cells())
        widths = "l" * (len(self.labels) + self.smoke) + "r" * len(self.columns)
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering\footnotesize",
                rf"\caption{{{_as_latex(self._heading())}}}",
                rf"\begin{{tabular}}{{{widths}}}",
                *(r"\hline", head, r"\hline", *body, r"\hline"),
                r"\end{tabular}",
                r"\par\medskip\raggedright",
                *(rf"{_as_latex(text)}\par" for text in self._statements()),
                r"\end{table}",
                "",
            ]
        )

    def write(self, stem: Path, figures: Sequence[Path]) -> list[Path]:
        paths = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("md", "tex", "csv")]
        links = [path.relative_to(stem.parent).as_posix() for path in figures]
        for path, text in zip(paths, (self.markdown(links), self.latex()), strict=False):
            write_bytes(path, text.encode(errors="backslashreplace"))
        write_table(self.frame(), paths[-1])
        return paths

    def _heading(self) -> str:
        return f"{SMOKE}. {self.title}" if self.smoke else self.title

    def _cells(self) -> list[list[str]]:
        head = [key.capitalize() for key in self.labels] + [
            _style(column)[0] + " (paper)" * self.is_published(column) for column in self.columns
        ]
        rows = [head] + [
            [line.labels.get(key, "") for key in self.labels]
            + [_cell(line, column) for column in self.columns]
            for line in self.lines
        ]
        # On every line, since lines get copied without their heading.
        marks = ["Smoke run"] + ["not a result"] * len(self.lines)
        return [[mark] * self.smoke + row for mark, row in zip(marks, rows, strict=True)]

    def _statements(self) -> list[str]:
        statements = []
        for name in FACTS:
            models: dict[str, dict[str, None]] = {}
            for line in self.lines:
                if value := line.facts.get(name):
                    models.setdefault(value, {})[line.labels.get("model", "")] = None
            said = [f"{value} for {', '.join(names)}" for value, names in models.items()]
            statements.append(f"{name.capitalize()}: {'; '.join(said if said[1:] else models)}.")
        failures = {line.labels.get("model"): line.failure for line in self.lines if line.failure}
        failed = [f"{name} failed: {failure}" for name, failure in failures.items()]
        return [*statements, *failed, *self.notes]


def _style(column: str) -> tuple[str, int]:
    return _COLUMNS.get(column, (column, 3))


def _cell(line: Line, column: str) -> str:
    decimals = _style(column)[1]
    mean, spread = line.summary(column)
    if mean is None:
        text = "failed" if line.failure else "–"
    elif isinstance(mean, Real):
        text = f"{float(mean):.{decimals}f}" + (
            f" ± {spread:.{decimals}f}" if spread is not None else ""
        )
    else:
        text = str(mean)
    return f"{text} ({published})" if (published := line.published.get(column)) else text


def _number(text: str | None) -> float | str | None:
    try:
        return float(text) if text else None
    except ValueError:
        return text


def _as_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _as_latex(text: str) -> str:
    text = unicode_to_latex(" ".join(text.split()), unknown_char_warning=False)
    # At the start of a line, [ and * would belong to the line break before it.
    return "{}" + text if text.startswith(("[", "*")) else text
