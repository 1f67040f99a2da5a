"""What the reports of `germination` and `bundles` share: a page with their images."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmspore.inference.parallel import in_parallel
from mmspore.pipeline.image_files import unmarked_file
from mmspore.pipeline.run import Run

from .pages import Page
from .pictures import thumbnail

# The overlays in a report share about this many pixels, which keeps it small enough to mail.
_OVERLAY_PIXELS = 40e6
_MOST_OVERLAYS = 1500


@dataclass(frozen=True)
class _Card:
    name: str
    caption: str
    file: str
    jpeg: bytes
    unmarked_file: str
    unmarked: bytes


class Report(Page):
    def __init__(self, run: Run, staging: Path) -> None:
        super().__init__(staging)
        self._run = run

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
            files = file, unmarked_file(name)
            small = [thumbnail(self._run.folder.location(each), side) for each in files]
            return _Card(name, captions.get(name, ""), file, small[0], files[1], small[1])

        overlays: dict[str, list[_Card]] = defaultdict(list)
        for made in in_parallel(card, shown, pixels=4 * side**2):
            overlays[groups.get(made.name, "")].append(made)
        order = dict.fromkeys([*groups.values(), ""])
        shown_groups = {group: overlays[group] for group in order if group in overlays}
        self.render(
            template,
            run,
            legend=legend,
            overlays=shown_groups,
            image_anchors={group: f"images-{n}" for n, group in enumerate(shown_groups, 1)},
            overlays_left_out=len(names) - len(shown),
            **context,
        )
