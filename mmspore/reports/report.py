"""What the reports of `germination` and `bundles` share: plots, overlays and the page."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from mmspore.inference.parallel import in_parallel
from mmspore.io.files import write_bytes
from mmspore.pipeline.run import Run
from mmspore.visualization.svg import figure_svg

from .pages import render_report, thumbnail

# The overlays in a report share about this many pixels, which keeps it small enough to mail.
_OVERLAY_PIXELS = 60e6
_MOST_OVERLAYS = 1500


@dataclass(frozen=True)
class Plot:
    title: str
    file: str
    svg: bytes


@dataclass(frozen=True)
class _Card:
    name: str
    caption: str
    file: str
    jpeg: bytes


class Report:
    """A report in the making. What is written goes to `staging`."""

    def __init__(self, run: Run, staging: Path) -> None:
        self._run, self._staging = run, staging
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

    def write(
        self,
        template: str,
        run: Mapping[str, Any],
        legend: Mapping[str, tuple[int, int, int]],
        captions: Mapping[str, str],
        groups: Mapping[str, str],
        **context: Any,
    ) -> None:
        """Write report.html from a template that extends base.html.

        `run` is the content of run.json, and `legend` says what the overlays' colours mean.
        `captions` and `groups` give, by image name, the line under an overlay and its heading.
        """
        names = sorted(self._run.overlays)
        shown = names[:: math.ceil(len(names) / _MOST_OVERLAYS) or 1]
        side = min(1100, round(math.sqrt(_OVERLAY_PIXELS / max(len(shown), 1))))

        def card(name: str) -> _Card:
            file = self._run.overlays[name]
            return _Card(
                name, captions.get(name, ""), file, thumbnail(self._run.folder.location(file), side)
            )

        overlays: dict[str, list[_Card]] = defaultdict(list)
        for made in in_parallel(card, shown, pixels=4 * side**2):
            overlays[groups.get(made.name, "")].append(made)
        order = dict.fromkeys([*groups.values(), ""])
        page = render_report(
            template,
            run=run,
            legend=legend,
            overlays={group: overlays[group] for group in order if group in overlays},
            overlays_left_out=len(names) - len(shown),
            files=sorted(path.name for path in self._staging.glob("*.csv")),
            **context,
        )
        write_bytes(self._staging / "report.html", page)
