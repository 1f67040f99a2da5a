"""Where a run's counts came from, in words."""

import re
from pathlib import PureWindowsPath


def file_name(path: str) -> str:
    """Reports get sent on, so they hold no path of the user's computer."""
    return PureWindowsPath(path).name  # which takes both kinds of slash


def training_data(trained_on: str) -> str:
    """A model's account of its training, with each kind of data named once, the earliest first."""
    sizes: dict[str, set[int]] = {}
    for stage in reversed(trained_on.split(", starting from weights trained on ")):
        counted = re.fullmatch(r"(\d+) (.+)", stage)
        found = sizes.setdefault(counted[2] if counted else stage, set())
        found |= {int(counted[1])} if counted else set()
    return ", then on ".join(
        f"{'up to ' * (len(found) > 1)}{max(found):,} {kind}" if found else kind
        for kind, found in sizes.items()
    )
