"""Reports as single HTML files that need nothing else to open."""

import base64
import math
import numbers
import os
import re
import urllib.parse
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from mmspore.io.files import write_bytes
from mmspore.io.results.provenance import models_of
from mmspore.visualization.svg import figure_svg

from .provenance import file_name, training_data


@dataclass(frozen=True)
class Plot:
    title: str
    file: str
    svg: bytes


class Page:
    """A report in the making. What is written goes to `staging`."""

    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self._plot_files: set[str] = set()

    def add_plot(self, figure: Figure, title: str) -> Plot:
        """Save the figure under plots/. Hand the result to the template's `plots` macro."""
        stem = re.sub(r"\W+", "_", title.casefold()).strip("_")[:60] or "plot"
        if stem in self._plot_files:
            stem += f"_{len(self._plot_files)}"
        self._plot_files.add(stem)
        plot = Plot(title, f"plots/{stem}.svg", figure_svg(figure).encode())
        write_bytes(self._staging / plot.file, plot.svg)
        return plot

    def render(self, template: str, run: Mapping[str, Any], **context: Any) -> None:
        """Write report.html from a template that extends base.html. `run` is run.json's content."""
        tables = [
            path for kind in ("xlsx", "csv") for path in sorted(self._staging.glob(f"*.{kind}"))
        ]
        context |= dict(run=run, models=models_of(run), files=[path.name for path in tables])
        write_bytes(self._staging / "report.html", render_report(template, **context))


def render_report(template: str, **context: Any) -> bytes:
    """Fill in a file of templates/. Every value is escaped, so users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mmspore.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": format_number, "data_uri": _data_uri, "file_url": _file_url}
    environment.filters |= {"file_name": file_name, "training_data": training_data}
    environment.filters |= {"listed": _listed, "counted": _counted, "span": _span}
    environment.tests["measured"] = _is_measured
    # A file name that is not valid Unicode must not cost the whole report.
    return environment.get_template(template).render(context).encode(errors="replace")


def format_number(value: Any, decimals: int | None = None) -> str:
    """Three significant digits unless `decimals` is given, and a dash for what is blank."""
    if not _is_measured(value):
        return "–"
    if not isinstance(value, numbers.Real):
        return str(value)
    if decimals is None:
        size = abs(float(f"{value:.3g}"))
        if isinstance(value, numbers.Integral) or size >= 100 or size == 0:
            decimals = 0
        elif size >= 1e-4:
            decimals = 2 - math.floor(math.log10(size))
    text = f"{value:.2e}" if decimals is None else f"{value:z.{decimals}f}"
    return text.replace("-", "−")


def _listed(items: Iterable[object]) -> str:
    *others, last = [*map(str, items)] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def _span(values: Iterable[Any]) -> str:
    """Such as `3`, or `187 to 214`."""
    known = sorted(filter(_is_measured, values))
    return " to ".join(dict.fromkeys(map(format_number, known[:1] + known[-1:])))


def _is_measured(value: Any) -> bool:
    if isinstance(value, numbers.Real):
        return math.isfinite(value)
    return isinstance(value, str) and bool(value)


def _file_url(name: str) -> str:
    return urllib.parse.quote(os.fsencode(name))


def _data_uri(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
