"""A table as CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
FACTS = ("data", "split", "input", "budget", "hardware", "pretraining")
# Every table of scores ends with these.
COSTS = ("million_parameters", "billion_multiply_adds")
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
    "same_call": ("Same call", 3),
    "tube_error": ("Tube error, %", 1),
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
    "million_parameters": ("Parameters, M", 3),
    "billion_multiply_adds": ("Multiply-adds, G", 3),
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
    # From `find_effects`, and the row that its differences are from.
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    base: str = ""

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
        tables = []
        for cells, _ in self._tables():
            head, *body = ([_as_markdown(cell) for cell in row] for row in cells)
            rows = head, ["---"] * len(head), *body
            tables.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        statements = "\n".join(f"- {_as_markdown(text)}" for text in self._statements())
        pictures = [f"![]({quote(path)})" for path in figures]
        parts = [f"# {_as_markdown(self._heading())}", *tables, statements, *pictures]
        return "\n\n".join(parts) + "\n"

    def latex(self) -> str:
        caption = rf"\caption{{{_as_latex(self._heading())}}}"
        lines = [r"\begin{table}", r"\centering\footnotesize", caption]
        for cells, labels in self._tables():
            head, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in cells)
            lines.append(rf"\begin{{tabular}}{{{('l' * labels).ljust(len(cells[0]), 'r')}}}")
            lines += [r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}\par\medskip"]
        lines += [r"\raggedright", *(rf"{_as_latex(text)}\par" for text in self._statements())]
        return "\n".join([*lines, r"\end{table}", ""])

    def write(self, stem: Path, figures: Sequence[Path]) -> list[Path]:
        endings = (".md", ".tex", ".csv", ".effects.csv")
        markdown, latex, csv, effects = (stem.with_name(stem.name + end) for end in endings)
        links = [path.relative_to(stem.parent).as_posix() for path in figures]
        write_bytes(markdown, self.markdown(links).encode(errors="backslashreplace"))
        write_bytes(latex, self.latex().encode(errors="backslashreplace"))
        write_table(self.frame(), csv)
        if self.effects.empty:
            effects.unlink(missing_ok=True)  # of an earlier command with more seeds
            return [markdown, latex, csv]
        write_table(self.effects.assign(**dict(warning=SMOKE) if self.smoke else {}), effects)
        return [markdown, latex, csv, effects]

    def _heading(self) -> str:
        return f"{SMOKE}. {self.title}" if self.smoke else self.title

    def _tables(self) -> Iterator[tuple[list[list[str]], int]]:
        """Each table's cells, heading first, and how many of its columns are labels."""
        tables = [(self._cells(), len(self.labels)), *self._effect_cells()]
        for (head, *body), labels in tables:
            if self.smoke:  # On every line, since lines get copied without their heading.
                head, body = ["Smoke run", *head], [["not a result", *row] for row in body]
            yield [head, *body], labels + self.smoke

    def _cells(self) -> list[list[str]]:
        head = [key.capitalize() for key in self.labels] + [
            _style(column)[0] + " (paper)" * self.is_published(column) for column in self.columns
        ]
        return [head] + [
            [line.labels.get(key, "") for key in self.labels]
            + [_cell(line, column) for column in self.columns]
            for line in self.lines
        ]

    def _effect_cells(self) -> Iterator[tuple[list[list[str]], int]]:
        headings = dict(row=f"Difference from {self.base}", switch="Mean effect of")
        for kind, effects in () if self.effects.empty else self.effects.groupby("kind"):
            keys, columns = list(effects.filter(["name", "class"])), effects["column"].unique()
            rows = [[headings[kind], "Class"][: len(keys)] + [_style(c)[0] for c in columns]]
            for labels, part in effects.groupby(keys, sort=False):
                texts = {each.column: _interval(each) for each in part.itertuples()}
                rows.append([*labels, *(texts.get(column, "–") for column in columns)])
            yield rows, len(keys)

    def _statements(self) -> list[str]:
        statements = []
        for name in FACTS:
            models: dict[str, dict[str, None]] = {}
            for line in self.lines:
                if value := line.facts.get(name):
                    models.setdefault(value, {})[line.labels.get("model", "")] = None
            said = [f"{value} for {', '.join(names)}" for value, names in models.items()]
            if said:
                statements.append(
                    f"{name.capitalize()}: {'; '.join(said if said[1:] else models)}."
                )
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
            f" ± {spread:.{decimals}f}" if spread is not None and column not in COSTS else ""
        )
    else:
        text = str(mean)
    return f"{text} ({published})" if (published := line.published.get(column)) else text


def _interval(found: Any) -> str:
    numbers = found.effect, found.low, found.high
    return "{} ({} to {})".format(*(f"{n:+z.{_style(found.column)[1]}f}" for n in numbers))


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
